"""Where this copy of coworld-author came from, so that a generated workflow can install the same one.

An installer records that in `direct_url.json` (PEP 610). One that took the package from an index records nothing, and
the bare name is no substitute: on CI's index it may be a stranger's package, and the job holds the author's token.
"""

import filecmp
import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from coworld_author._version import __version__
from coworld_author.manifest.seats import declared
from coworld_author.scaffold.repository import ask_git

_NAME = "coworld-author"
_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = ("coworld_author", "schemas", "templates", "pyproject.toml")

# It has no room for a login or a query, nor for anything that YAML, GitHub or a shell would read.
REQUIREMENT = re.compile(
    rf"{_NAME} @ (?:git\+)?https://[a-z0-9.-]+(?::\d+)?/[\w.~%+/-]+(?:@[0-9a-f]+|#sha256=[0-9a-f]+)?", re.ASCII
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SSH_SHORTHAND = re.compile(r"^([\w.@-]+):(?!//)/?")
# These serve a repository over HTTPS at the path that it has over SSH. CI has no SSH key.
_FORGES = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")
_PUBLIC_HOST = re.compile(r".+\.(?!(?:local|localhost|localdomain|internal|lan|home|corp|arpa|test)$)[a-z]+")


def own_requirement() -> str:
    """What installs this very version on another machine. Empty if that is not known."""
    record = _direct_url()
    url = declared(record, "url")
    if not isinstance(url, str) or declared(record, "subdirectory"):
        return ""
    try:
        if declared(record, "vcs_info", "vcs") == "git":
            return _of_commit(url, str(declared(record, "vcs_info", "commit_id")))
        if declared(record, "dir_info") is not None:
            return _of_commit(url, _commit_that_runs(_folder(url)))
        return _of_archive(url, declared(record, "archive_info", "hashes", "sha256"))
    except (OSError, ValueError):  # The clone has gone, or an address is malformed.
        return ""


def requirement_note(requirement: str) -> str:
    """What the author is told about a workflow that was written with this requirement."""
    if requirement:
        return f"The workflow installs {requirement}"
    return (
        "The workflow cannot install coworld-author yet: this copy is not known to be at an address that CI can reach. "
        "On GitHub, set the repository variable COWORLD_AUTHOR_REQUIREMENT to a git URL or a wheel's URL of version "
        f"{__version__}, such as git+https://github.com/OWNER/coworld-author@COMMIT."
    )


def _direct_url() -> object:
    from importlib import metadata  # `validate` imports this module, and need not pay for that one.

    try:
        installed = metadata.distribution(_NAME)
        record = json.loads(installed.read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, OSError, ValueError):
        return None
    # A checkout on PYTHONPATH may hide the installed copy. A folder's files are compared instead.
    is_running = Path(str(installed.locate_file(_PACKAGE.name))).resolve() == _PACKAGE
    return record if is_running or declared(record, "dir_info") is not None else None


def _of_archive(url: str, sha256: object) -> str:
    # An archive such as main.zip holds another version tomorrow.
    names_a_version = __version__ in (path := urlsplit(url).path) or _COMMIT.search(path)
    address = _public_address(url)
    if not (address and names_a_version):
        return ""
    return _checked(f"{address}#sha256={sha256}" if sha256 else address)


def _of_commit(url: str, commit: str) -> str:
    if not _COMMIT.match(commit):
        return ""
    urls = _remotes_with(commit, _folder(url)) if urlsplit(url).scheme == "file" else [url]
    return next((_checked(f"git+{address}@{commit}") for address in map(_public_address, urls) if address), "")


def _commit_that_runs(clone: Path) -> str:
    """No commit is recorded for a folder. It is the clone's own, if nothing was edited or pulled since installing."""
    is_the_top = ask_git(clone, "rev-parse", "--show-prefix") == ""
    if not is_the_top or ask_git(clone, "--no-optional-locks", "status", "--porcelain", "--", *_SHIPPED) != "":
        return ""
    for file in _PACKAGE.rglob("*"):
        parts = file.relative_to(_PACKAGE).parts
        original = clone.joinpath(*parts[1:]) if parts[0] == "_data" else clone.joinpath(_PACKAGE.name, *parts)
        if file.is_file() and "__pycache__" not in parts and not filecmp.cmp(file, original):
            return ""
    return ask_git(clone, "rev-parse", "HEAD") or ""


def _remotes_with(commit: str, clone: Path) -> list[str]:
    """The addresses of the remotes that had this commit when they were last fetched, with origin's first."""
    names = sorted((ask_git(clone, "remote") or "").split(), key=lambda name: name != "origin")
    return [
        ask_git(clone, "config", "--get", f"remote.{name}.url") or ""
        for name in names
        if ask_git(clone, "for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{name}/")
    ]


def _public_address(url: str) -> str | None:
    """As HTTPS, with no login. None if CI could not reach it, or only with a query, which may hold a signature."""
    parts = urlsplit(_SSH_SHORTHAND.sub(r"ssh://\1/", url))
    host = parts.hostname or ""
    if parts.scheme == "ssh" and host in _FORGES:
        return f"https://{host}{parts.path}"
    if parts.scheme != "https" or parts.query or not _PUBLIC_HOST.fullmatch(host):
        return None
    return f"https://{host}:{parts.port}{parts.path}" if parts.port else f"https://{host}{parts.path}"


def _folder(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _checked(address: str) -> str:
    requirement = f"{_NAME} @ {address}"
    return requirement if REQUIREMENT.fullmatch(requirement) else ""
