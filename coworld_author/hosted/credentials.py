"""Finds the token that the official CLI would use."""

import contextlib
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

import yaml
from pydantic import BaseModel, Field, ValidationError

from coworld_author.defaults import TOKEN_VARIABLE
from coworld_author.errors import CannotJudgeError

LOG_IN = f"Run `softmax login`, or set {TOKEN_VARIABLE}."

_KEPT_TOKEN: ContextVar[str] = ContextVar("kept token", default="")


class _Session(BaseModel):
    token: str
    expires_at: datetime


class _Sessions(BaseModel):
    active: str | None = None
    cache: dict[str, _Session] = Field(default_factory=dict)


class _File(BaseModel):
    tokens: dict[str, str] = Field(default_factory=dict)
    player_sessions: dict[str, _Sessions] = Field(default_factory=dict)


@contextlib.contextmanager
def token_kept_back(*other_variables: str) -> Iterator[None]:
    """Build hooks, installers and browsers all inherit our environment. `find_token` still finds the token."""
    names = (TOKEN_VARIABLE, *other_variables)
    kept = {name: value for name in names if (value := os.environ.pop(name, None)) is not None}
    before = _KEPT_TOKEN.set(kept.get(TOKEN_VARIABLE, _KEPT_TOKEN.get()))
    try:
        yield
    finally:
        _KEPT_TOKEN.reset(before)
        os.environ.update(kept)


def find_token(server: str) -> str:
    """The environment's token; else the active player's, unless it has expired; else the user's."""
    if token := os.environ.get(TOKEN_VARIABLE, _KEPT_TOKEN.get()).strip():
        return _sendable(token, TOKEN_VARIABLE)
    path = Path(os.path.expanduser(os.environ.get("SOFTMAX_CONFIG_DIR") or "~/.softmax")) / "credentials.yaml"
    saved = _read(path)
    sessions = saved.player_sessions.get(server, _Sessions())
    session = sessions.cache.get(sessions.active or "")
    if session and session.expires_at.replace(tzinfo=session.expires_at.tzinfo or UTC) > datetime.now(UTC):
        return _sendable(session.token, path)
    if server not in saved.tokens:
        others = f" {path} has one for {', '.join(saved.tokens)}." if saved.tokens else ""
        raise CannotJudgeError(f"There is no credential for {server}.{others}", LOG_IN)
    return _sendable(saved.tokens[server], path)


def _read(path: Path) -> _File:
    # A parser's own message quotes the file, and so may quote a token.
    try:
        return _File.model_validate(yaml.safe_load(path.read_bytes()) or {})
    except FileNotFoundError:
        return _File()
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except ValidationError as error:
        problem = f"has an unknown shape at {(*error.errors()[0]['loc'], 'the top')[0]}"
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = "is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")
    raise CannotJudgeError(f"{path} {problem}.", LOG_IN)


def _sendable(token: str, source: object) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise CannotJudgeError(
            f"The token in {source} is empty, or holds a space or a character that no token has.",
            "Give the token alone, as `softmax get-token` prints it.",
        )
    return token
