import os
import shutil

import pytest
from consoles import Console
from playwright.sync_api import sync_playwright

from flowprism.stream.feedback.store import LocalStore


@pytest.fixture
def store(tmp_path):
    return LocalStore(tmp_path, create=True)


@pytest.fixture
def console(store, tmp_path):
    return Console(tmp_path)


@pytest.fixture(scope="module")
def browser():
    if not (program := os.environ.get("FLOWPRISM_TEST_BROWSER") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A script that fails, a breach of the security policy or a remote request fails the test."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda to: to.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(to.url))
    yield page
    page.close()
    assert not faults
