"""Connects to the Docker engine, or says why it cannot."""

import os
from urllib.parse import urlsplit

import docker
from docker.context import ContextAPI
from docker.errors import DockerException

from coworld_author.errors import CannotJudgeError

# `requests` errors are OSErrors.
ENGINE_ERRORS = (DockerException, OSError)

_LOCAL_HOSTS = {"localhost", "127.0.0.1", "::1"}


class NoEngineError(CannotJudgeError):
    """No Docker engine answers."""


def engine_address() -> str:
    if host := os.environ.get("DOCKER_HOST"):
        return host
    name = os.environ.get("DOCKER_CONTEXT")
    try:
        context = ContextAPI.get_context(name) if name else ContextAPI.get_current_context()
    except Exception as error:  # The SDK raises a bare Exception for a damaged context file.
        raise CannotJudgeError(f"The Docker context cannot be read: {error}", "See `docker context ls`.") from None
    if context is None:
        # The SDK would silently fall back to the default socket.
        raise CannotJudgeError(
            f"There is no Docker context named {name!r}." if name else "The current Docker context does not exist.",
            "Pick one that `docker context ls` shows.",
        )
    return str(context.Host)


def connect() -> docker.APIClient:
    address = engine_address()
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("unix", "http+unix") and (parts.scheme == "ssh" or parts.hostname not in _LOCAL_HOSTS):
        raise CannotJudgeError(
            f"The Docker engine at {parts.scheme}://{parts.hostname} is on another machine. Episodes share a folder "
            "and loopback ports with their containers, so they need a local engine.",
            "Run coworld-author on that machine, or unset DOCKER_HOST and DOCKER_CONTEXT.",
        )
    try:
        api = docker.from_env(timeout=10, max_pool_size=64).api
    except ENGINE_ERRORS as error:
        if "Permission denied" in str(error):
            raise NoEngineError(
                f"You may not use the Docker engine at {address}.",
                "Join the `docker` group (`sudo usermod -aG docker $USER`), then log in again.",
            ) from None
        raise NoEngineError(
            f"No Docker engine answers at {address}.",
            "Start Docker, then check it with `docker version`.",
        ) from None
    api.timeout = 120
    return api


def explain(error: Exception) -> str:
    """The engine's own words, without the SDK's wrapping."""
    return str(getattr(error, "explanation", None) or "the Docker engine stopped answering")
