import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
QUIET_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="session")
def browser():
    """The machine's own Chromium or Chrome, so that no browser is downloaded."""
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("neither Chromium nor Chrome is on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, args=QUIET_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Opens HTML files, and fails the test if one reports an error or asks for anything but itself."""
    pages, faults = [], []

    def open_page(path, width=1200, **context_options):
        address = Path(path).resolve().as_uri()

        def check_request(request):
            if request.url.partition("#")[0] != address and not request.url.startswith(("data:", "blob:")):
                faults.append(f"request for {request.url}")

        def check_message(message):
            if message.type == "error":
                faults.append(f"console error: {message.text}")

        defaults = {"viewport": {"width": width, "height": 900}, "locale": "en-GB", "offline": True}
        context = browser.new_context(**defaults | context_options)
        context.set_default_timeout(30_000)
        context.on("request", check_request)
        context.on("console", check_message)
        context.on("weberror", lambda event: faults.append(f"page error: {event.error}"))
        page = context.new_page()
        pages.append(page)
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        if not page.is_closed():
            # A round trip delivers the events that the test's last action caused.
            page.evaluate("0")
        page.context.close()
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
