import pytest

from tools.browser.browser import Browser, BrowserError


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(html):
        page = tmp_path / "a page.html"
        page.write_text("<!doctype html><meta charset=utf-8>" + html)
        browser.open(page)

    return show


def test_acts_as_a_user(browser, show):
    show("""<input id=name><p hidden>unseen</p><p id=out></p>
        <button onclick="out.textContent = 'Hi ' + document.all.name.value">
        Go</button>""")
    browser.type("input", "é<b>")
    browser.click("button")
    assert browser.texts("p") == ["Hi é<b>"]
    assert browser.screenshot("greeting").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(BrowserError, match="no such element"):
        browser.click("#absent")


def test_reports_a_script_that_throws(browser, show):
    with pytest.raises(BrowserError, match="missing is not defined"):
        show("<script>missing()</script>")
    show("<button onclick='throw new Error(\"late\")'>Go</button>")
    browser.click("button")
    with pytest.raises(BrowserError, match="late"):
        browser.check()


def test_reports_a_remote_resource(browser, show):
    # No browser fetches a script of this type.
    with pytest.raises(BrowserError, match=r"needs https://cdn\.invalid/a\.js"):
        show("<script type=text/plain src=https://cdn.invalid/a.js></script>")
    show("<p>Local</p>")
