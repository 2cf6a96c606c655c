import pytest

from support.browser import chromium


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser):
    """The page, which must leave no error in the console. A blocked request or script would be one."""
    yield browser
    assert browser.errors() == []
