import pytest
from browsing import Browser


@pytest.fixture(scope="session")
def _chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(_chromium):
    """The one browser. A test fails if a script throws, the policy refuses anything, or text became an image."""
    yield _chromium
    assert (_chromium.errors(), _chromium.texts("img")) == ([], [])
