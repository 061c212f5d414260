"""Opening pages as a user does: from a file, and without a network."""

from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # as long as Playwright's actions wait, for a busy machine
LAPTOP, TABLET = {'width': 1366, 'height': 700}, {'width': 768, 'height': 1024}


@contextmanager
def opened(browser, path, viewport=LAPTOP):
    """Give a page in a new profile, and fail if it reports an error or opens a dialog."""
    page, events = browser.new_page(offline=True, viewport=viewport), []
    for kind in 'pageerror', 'console', 'dialog', 'requestfailed':
        page.on(kind, lambda event: events.append(event))
    page.goto(path.as_uri())
    yield page
    assert events == []
    page.close()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fits_its_window(page):
    return page.evaluate('document.documentElement.scrollWidth <= innerWidth')
