"""The hosted release, judged from what the platform keeps of it."""

from coworld_author.checks.hosted import episodes, logs, package, people, release, scores
