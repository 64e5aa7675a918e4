import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if sys.platform == "win32" or not (executable := shutil.which("chromium")):
        pytest.skip("requires Chromium, and file names that Windows forbids")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """A page that fails the test on a script error, a dialog or a network request."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request))
        yield page
    assert not errors
