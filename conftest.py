import os
import shutil
import tempfile

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from study.results import SMALL_RUN_VARIABLE

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Make the notebooks run small, in a folder of their own."""
    folder = tempfile.TemporaryDirectory(prefix="stability-small-")
    config.add_cleanup(folder.cleanup)
    os.environ[SMALL_RUN_VARIABLE] = folder.name


def pytest_collection_modifyitems(config, items):
    """Mark as slow the book's tests, and any test that opens a browser."""
    for item in items:
        tests_the_book = item.path.is_relative_to(config.rootpath / "tests" / "study")
        needs_a_browser = "browser" in getattr(item, "fixturenames", ())  # a notebook cell has none
        if tests_the_book or needs_a_browser:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium, or set CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
