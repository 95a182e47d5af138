import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")]


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize("kind", ["hourly", "stores", "classes", "night"])
def test_the_page_opens_cleanly_and_fits_a_desktop_and_a_phone(browser, kind, request):
    address = request.getfixturevalue(kind).report.as_uri()
    page, complaints, requests = (
        browser.new_page(viewport={"width": 1280, "height": 800}, offline=True),
        [],
        [],
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(str(what)))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(address)

    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for selector in ("h1", "img", "#leaderboard"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] <= 800
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
