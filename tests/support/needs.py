"""What a test does when the machine lacks a real part."""

import os

import pytest

BASE_IMAGE = "python:3.12-slim"


def missing(reason):
    """Skip on a user's machine; fail in CI, where a skip would hide a hole."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
