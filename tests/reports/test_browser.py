import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest

from nightcast.reports import assets, explorer
from nightcast.reports.numbers import number
from nightcast.reports.packing import pack_numbers

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a report, for a reader in another zone. The test fails if it logs anything or asks for anything."""
    pages, complaints = [], []

    def open_report(run, device=DESKTOP, **options):
        page = browser.new_page(offline=True, timezone_id="America/Los_Angeles", **device, **options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        allowed = ("data:", run.report.as_uri())
        page.on("request", lambda sent: sent.url.startswith(allowed) or complaints.append(sent.url))
        page.goto(run.report.as_uri())
        if page.locator("#explore").count() and options.get("java_script_enabled", True):
            page.wait_for_selector("#reading time")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def reading(page):
    # The chart follows the pointer at the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return " ".join(page.locator("#reading").text_content().split())


def read_at(page, share, device=DESKTOP):
    """Point at, or touch, the chart this far across."""
    area = page.locator("#chart .u-over")
    position = {"x": 1 + share * (area.bounding_box()["width"] - 3), "y": 50}
    (area.tap if device is PHONE else area.hover)(position=position)
    return reading(page)


def days_shown(page):
    first, last = (pd.Timestamp(read_at(page, share)[:10]) for share in (0, 1))
    return (last - first).days


def shop_rows(series, days):
    random, times = np.random.default_rng(4), pd.date_range("2023-01-01", periods=days)
    names = [f"item {each}" for each in range(series)]
    rows = pd.MultiIndex.from_product([names, times], names=["item", "day"]).to_frame(index=False)
    sales = random.lognormal(5, 2, (series, 1)) * random.lognormal(0, 0.1, (series, days))
    return rows.assign(sales=sales.ravel())


@pytest.fixture(scope="module")
def items(published):
    return published(shop_rows(5000, 40), {"target": "sales", "series": "item"}, horizon=3, models=["naive"])


@pytest.mark.parametrize("kind", ["hourly", "stores", "classes", "night", "chain"])
def test_the_page_opens_cleanly_and_fits_a_desktop_and_a_phone(visit, kind, request):
    page = visit(request.getfixturevalue(kind))
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("kind", ["hourly", "stores", "classes", "night", "chain"])
def test_the_first_screen_needs_no_script(visit, kind, request):
    page = visit(request.getfixturevalue(kind), java_script_enabled=False)
    for selector in ("h1", "img", "#leaderboard"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] <= 800
    assert not page.locator("#search").is_visible()


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_series_is_found_among_five_thousand_and_its_values_are_read(visit, items, device):
    page = visit(items, device)
    page.fill("#search", "ITEM 432")
    assert page.text_content("#subject") == "sales for item 432"
    page.click("#matches >> text=item 4321")
    first = shop_rows(5000, 40).query("item == 'item 4321'").iloc[0]
    assert read_at(page, 0, device) == f"2023-01-01 Sun Actual {number(first.sales)}"
    last = items.forecast.query("series == 'item 4321'").iloc[-1]
    expected = f"Forecast {number(last.forecast)} 80% {number(last.lo_80)} to {number(last.hi_80)}"
    assert read_at(page, 1, device).startswith(f"2023-02-12 Sun {expected}")


def test_a_sort_takes_in_every_series_and_a_name_leads_to_its_chart(visit, items):
    page = visit(items)
    page.click("text=Scores by series")
    means = items.forecast.groupby("series")["forecast"].mean()
    for expected in (means.idxmin(), means.idxmax()):
        page.click("#series >> text=Mean forecast")
        assert page.locator("#series td").first.text_content() == expected
    page.locator("#series a").first.click()
    assert page.text_content("#subject") == f"sales for {means.idxmax()}"


def test_five_hundred_series_are_whole_in_five_megabytes_and_open_within_two_seconds(visit, published):
    run = published(shop_rows(500, 730), {"target": "sales", "series": "item"}, horizon=14, models=["naive"])
    assert run.report.stat().st_size < 5_000_000
    page = visit(run)

    def seconds_to_open():
        started = time.perf_counter()
        page.reload()
        page.wait_for_selector("#reading time")
        return time.perf_counter() - started

    # Other tests may be busy on the same cores.
    assert any(seconds_to_open() < 2 for _ in range(5))
    page.click("#zoom >> text=All")
    assert read_at(page, 0).startswith("2023-01-0")


def test_a_large_study_carries_its_newest_values_and_says_so(visit, items, tmp_path, monkeypatch):
    monkeypatch.setitem(explorer.MOST_VALUES, "history", 5000 * 10)
    page = visit(items.copy(tmp_path / "run").write())
    assert "its last 10 of 40 values" in page.text_content("#subject-facts")
    assert read_at(page, 0).startswith("2023-01-31")


def test_buttons_dragging_and_pinching_zoom(visit, stores):
    page = visit(stores, {**DESKTOP, "has_touch": True})
    page.click("#zoom >> text=All")
    assert days_shown(page) == 126
    page.click("[aria-label='Zoom in']")
    assert days_shown(page) == pytest.approx(63, abs=1)

    box = page.locator("#chart .u-over").bounding_box()

    def at(share):
        return {"x": box["x"] + share * box["width"], "y": box["y"] + 50}

    page.mouse.move(**at(0.25))
    page.mouse.down()
    page.mouse.move(**at(0.75), steps=3)
    page.mouse.up()
    assert days_shown(page) == pytest.approx(32, abs=1)

    screen = page.context.new_cdp_session(page)
    for kind, shares in (("touchStart", (0.4, 0.6)), ("touchMove", (0.3, 0.7)), ("touchEnd", ())):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at(each) for each in shares]})
    assert days_shown(page) == pytest.approx(16, abs=1)


def test_the_arrow_keys_read_the_backtest_through_a_change_of_the_clocks(visit, hourly):
    page, read = visit(hourly), []
    for _ in range(82):
        page.press("#chart", "ArrowLeft")
        read.insert(0, page.text_content("#reading"))
    # The forecast begins at 11:00 on 10 April, and at 03:00 on the 7th the clocks went back an hour.
    assert [text[5:16] for text in read[:4]] == ["04-07 02:00", "04-07 02:00", "04-07 03:00", "04-07 04:00"]
    rows = hourly.backtest.query("model == 'ridge'")
    last = rows[rows["origin"] == rows["origin"].max()].iloc[0]
    expected = f"Actual {number(last.actual)} Backtest, 1 ahead {number(last.forecast)}"
    assert any(text.startswith(f"{last.time:%Y-%m-%d %H:%M %a} {expected}") for text in read)


def test_names_stay_text_in_the_explorer(visit, stores):
    page = visit(stores)
    for query, name in [
        ("alert", "<script>alert(1)</script>"),
        ("cafe zoe", 'Café "Zoë" {{ 7 }}'),
        ("서울", "서울 매장"),
    ]:
        page.fill("#search", f"{query} 매출")
        assert page.text_content("#subject") == f"매출 <b> for {name}"
    assert page.locator("#matches b, #subject *").count() == 0
    page.fill("#search", "(.*")
    assert page.text_content("#match-count") == "Nothing has that name."


def test_a_night_shows_each_status_and_what_was_set_aside(visit, troubled):
    page = visit(troubled)
    page.fill("#search", "suspect")
    assert page.text_content("#subject") == "sales for spiked suspect"
    page.press("#chart", "ArrowLeft")
    issued = pd.read_parquet(troubled.folder / "details/track.parquet").query("series == 'spiked'").iloc[0]
    assert reading(page).startswith("2024-04-29 Mon Actual 90,000 Set aside")
    assert f"Issued, 1 ahead {number(issued.forecast)}" in reading(page)
    assert "90,000" in page.text_content("#subject-suspects")
    page.fill("#search", "closed")
    assert page.text_content("#subject") == "sales for closed stopped"
    assert reading(page).startswith("2024-03-20 Wed Actual")


def test_a_total_shows_its_history_sums_and_parts_and_a_series_its_drivers(visit, chain):
    page = visit(chain)
    assert page.text_content("#subject") == "Total sales"
    page.fill("#search", "total north")
    assert page.text_content("#subject") == "Total sales for North (by region)"
    ahead = chain.forecast[chain.forecast["series"].str.startswith("North/")].groupby("time")["mean"].sum()
    assert f"Mean {number(ahead.iloc[0])} q97.5" in reading(page)
    assert number(ahead.sum()) in page.locator("#subject-sums td").all_text_contents()
    parts = [float(each) for each in page.locator("#parts-reading b").all_text_contents()]
    assert sum(parts) == pytest.approx(ahead.iloc[0], abs=0.02)
    page.press("#chart", "ArrowLeft")
    sold = pd.read_csv(chain.folder.parent / "rows.csv").query("region == 'North' and day == '2024-07-18'")
    assert reading(page).startswith(f"2024-07-18 Thu Actual {number(sold['sales'].sum())} Backtest")

    page.fill("#search", "north/b")
    assert page.locator("#subject-drivers td").first.text_content() == "<i>offer"


def test_a_print_has_the_chosen_chart_within_the_paper(visit, stores):
    page = visit(stores)
    page.fill("#search", "store 77")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 less its margins
    assert page.locator("#chart canvas").is_visible() and "store 77" in page.inner_text("#subject")
    assert not page.locator("#search").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 688


@pytest.mark.parametrize("kind", ["any size", "three decimals", "whole", "narrow"])
def test_the_script_writes_packed_numbers_as_the_terminal_does(browser, kind):
    random = np.random.default_rng(5)
    values = {
        "any size": np.r_[
            random.normal(size=3000) * 10.0 ** random.integers(-12, 14, 3000), 0, 12.125, 20000.5
        ],
        "three decimals": random.uniform(0, 200, 3000).round(3),
        "whole": random.integers(-(10**12), 10**12, 3000).astype(float),
        "narrow": random.uniform(1.081, 1.084, 3000),
    }[kind]
    packed = pack_numbers(np.r_[values, np.nan], np.array([0]))
    page = browser.new_page()
    for name in ("formats.js", "unpacking.js"):
        page.add_script_tag(path=assets.HERE / "scripts" / name)
    script = """async (text) => {
        const packed = JSON.parse(text), column = await unpackColumn(packed);
        return Array.from({length: packed.digits.length}, (_, row) => [column(row), number(column(row))]);
    }"""
    *unpacked, missing = page.evaluate(script, json.dumps(packed))
    assert [text for _, text in unpacked] == [number(value) for value in values]
    assert np.abs([value for value, _ in unpacked] - values).max() <= np.ptp(values) / 200
    assert missing == [None, "–"]
