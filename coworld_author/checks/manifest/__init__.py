"""Checks of the files that the author wrote. They need no Docker and no network."""

# The order of import is the order in reports: what others depend on comes first.
from coworld_author.checks.manifest import reading
from coworld_author.checks.manifest import schemas, configs, roles, launching, environment, league, dispatch, documents
from coworld_author.checks.manifest import package, plumbing, settings
