"""A page in the machine's real browser."""

import contextlib

from playwright.sync_api import sync_playwright

from coworld_author.browser.chromium import NoBrowserError, find_browser
from tests.support.needs import missing


def require_browser():
    try:
        return find_browser()
    except NoBrowserError as error:
        return missing(error.message)


@contextlib.contextmanager
def browser_page():
    executable = require_browser()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser.new_page()
