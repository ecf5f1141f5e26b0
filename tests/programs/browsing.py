"""Opens a local page in a headless Chromium that has no network."""

import shutil
from contextlib import contextmanager

import pytest

NAMES = ["chromium-headless-shell", "chromium", "google-chrome"]
NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip(f"no browser: none of {', '.join(NAMES)} is installed")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=NO_NETWORK)


@contextmanager
def opened(browser, file, **settings):
    """The page, which must neither ask for another file nor complain on its console."""
    page = browser.new_page(offline=True, **{"viewport": {"width": 1400, "height": 900}} | settings)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(file.as_uri())
    # Charts are drawn once they have a size, which is in the first frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    yield page
    page.close()
    assert complaints == []
    assert requests == [file.as_uri()]
