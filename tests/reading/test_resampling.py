"""Fiscal periods, logs of events, counts, and the settings that a refusal offers."""

import shlex

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from nightcast.schemas.loading import parse_override


def orders(first="2020-01-03", last="2023-12-30", seed=0):
    """Order lines dated by the day, with none on three days in ten."""
    rng, days = np.random.default_rng(seed), pd.date_range(first, last)
    days = days[np.r_[True, rng.random(len(days) - 2) < 0.7, True]]
    days = days.repeat(rng.integers(1, 5, len(days)))
    columns = {"region": rng.choice(["east", "west"], len(days)), "y": rng.integers(100, 9000, len(days))}
    return pd.DataFrame({"day": days} | columns)


def till(days=60, seed=0):
    """Sales to the second, between 08:00 and 17:00."""
    rng, size = np.random.default_rng(seed), 40 * days
    seconds = np.sort(rng.integers(0, days, size) * 86400 + rng.integers(8 * 3600, 17 * 3600, size))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    items = rng.choice(["bread", "tea", "rare cake"], size, p=[0.6, 0.39, 0.01])
    return pd.DataFrame({"time": times, "receipt": np.arange(size) // 2 + 1, "item": items})


def by_time(result):
    return dict(zip(result.panel["time"], result["y"], strict=True))


@pytest.mark.parametrize(
    ("freq", "spelled"),
    [(freq, freq) for freq in ("YS-JUL", "YE-JUN", "YS-APR", "QS-FEB", "QE-JAN")]
    + [("A-JUN", "YE-JUN"), ("as-oct", "YS-OCT"), ("Q-NOV", "QE-FEB")],
)
def test_fiscal_periods_keep_their_anchor(read, freq, spelled):
    content = pd.DataFrame({"day": pd.date_range("2015-01-15", "2020-12-15"), "y": 1})
    expected = content.set_index("day")["y"].resample(spelled).sum()[1:-1]
    result = read(content, resample=freq, aggregation="sum")
    assert by_time(result) == expected.to_dict()
    assert result.next_time == str((expected.index[-1] + expected.index.freq).date())
    assert pd.date_range("2020", "2024", freq=result.layout.calendar.freq).equals(
        pd.date_range("2020", "2024", freq=spelled)
    )


@pytest.mark.parametrize("freq", ["YS-XYZ", "W-JUL", "MS-JUL", "D-MON"])
def test_an_anchor_that_means_nothing_is_not_ignored(refusal, freq):
    assert "is not a frequency" in refusal(orders(), resample=freq, aggregation="sum")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("freq", ["MS", "QE", "YS"])
def test_quiet_days_at_the_ends_of_a_log_leave_its_periods_whole(read, seed, freq):
    content = orders(seed=seed)
    expected = content.set_index("day")["y"].resample(freq).sum()
    assert by_time(read(content, resample=freq, aggregation="sum")) == expected.to_dict()


def test_a_log_that_starts_and_ends_mid_month_loses_those_months(read):
    result = read(orders("2020-01-14", "2023-12-22"), resample="MS", aggregation="sum")
    assert (result.times[0], result.times[-1]) == ("2020-02-01", "2023-11-01")


def test_rows_for_every_day_that_stop_a_day_short_leave_the_month_unfinished(read):
    content = pd.DataFrame({"day": pd.date_range("2020-01-02", "2023-12-30"), "y": 1}).drop([50, 400, 900])
    result = read(content, resample="MS", aggregation="sum")
    assert (result.times[0], result.times[-1]) == ("2020-02-01", "2023-11-01")


@pytest.mark.parametrize(
    ("target", "aggregation"),
    [("receipt", "count"), ("item", "count"), ("sold", "count"), ("sold", {"sold": "count"})],
)
def test_rows_are_counted_and_a_day_with_none_is_zero(read, target, aggregation):
    content = till()
    result = read(content, target=target, series="item", resample="D", aggregation=aggregation)
    found = result.panel.pivot(index="time", columns="series", values=f"target:{target}")
    expected = pd.crosstab(content["time"].dt.normalize(), content["item"])
    expected = expected.where(expected.cumsum() > 0)
    assert (expected == 0).any().any()
    np.testing.assert_array_equal(found, expected)


def test_words_can_be_counted_beside_a_sum(read):
    content = till().assign(y=2.5)
    result = read(content, target=["item", "y"], resample="W", aggregation={"item": "count", "y": "sum"})
    expected = content.resample("W", on="time").size()[:-1]
    assert (result["item"], result["y"]) == (list(expected), list(2.5 * expected))


def test_a_till_that_was_exported_at_noon_has_an_unfinished_day(read):
    content = till()
    content = content[content["time"].between("2024-01-01 13:00", "2024-02-29 12:00")]
    result = read(content, target="sold", resample="D", aggregation="count")
    assert (result.times[0], result.times[-1]) == ("2024-01-02", "2024-02-28")


def offered(message):
    """The settings in a refusal, which its lines for the study file and for the command line must agree on."""
    lines, _, options = message.partition("under data:\n")[2].partition("\nOr on the command line: ")
    overrides = map(parse_override, shlex.split(options.splitlines()[0])[1::2])
    settings = {key.removeprefix("data."): value for key, value in overrides}
    assert settings and settings == YAML(typ="safe").load(lines)
    return settings


def test_order_lines_are_offered_a_sum(read, refusal):
    message = refusal(content := orders())
    assert '"region"' in message and offered(message)["aggregation"] == "sum"
    assert sum(read(content, **offered(message))["y"]) > 0.99 * content["y"].sum()


@pytest.mark.parametrize(
    "settings",
    [{"target": "receipt"}, {"target": "item"}, {"target": ()}, {"target": "receipt", "series": "item"}],
)
def test_a_till_log_is_offered_a_count(read, refusal, settings):
    message = refusal(content := till(), **settings)
    assert '"item"' in message or "series" in settings
    panel = read(content, **settings | offered(message)).panel
    assert (panel.iloc[:, 3].sum(), panel["time"].nunique()) == (len(content), 60)


def test_uneven_readings_are_offered_a_mean(read, refusal):
    minutes = np.sort(np.random.default_rng(0).integers(0, 30 * 1440, 3000))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes * 60 + minutes % 53, "s")
    content = pd.DataFrame({"time": times, "y": 20 + np.sin(minutes / 500) + np.arange(3000) % 2 / 100})
    result = read(content, **offered(refusal(content)))
    np.testing.assert_allclose(
        result.panel["target:y"], content.resample("h", on="time")["y"].mean()[: len(result.panel)], atol=0.05
    )


def test_sparse_series_are_offered_their_columns_and_their_zeros(read, refusal):
    rng = np.random.default_rng(0)
    keys = [pd.date_range("2024-01-01", periods=90), ["a", "b", "c"], ["x", "y", "z"]]
    content = pd.MultiIndex.from_product(keys, names=["day", "shop: name", "item"]).to_frame(index=False)
    content = content.assign(y=rng.poisson(0.6, len(content))).query("y > 0")
    settings = offered(refusal(content))
    assert settings == {"series": ["shop: name", "item"], "absent": "zero"}
    assert sum(read(content, **settings)["y"]) == content["y"].sum()


def test_a_corrected_row_is_offered_the_later_value(read, refusal):
    content = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30), "y": np.arange(30.0)})
    content = pd.concat([content, content[3:4].assign(y=99)])
    assert read(content, **offered(refusal(content)))["y"][3] == 99


def test_a_mean_of_order_lines_is_offered_what_it_lacks(read, refusal):
    settings = {"resample": "MS", "aggregation": "mean"}
    assert len(read(orders(), **settings | offered(refusal(orders(), **settings))).panel) == 48


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bakery_till_log.csv", {"target": "Transaction", "series": "Item"}),
        ("bakery_till_log.csv", {"target": "Item"}),
        ("superstore_order_lines.csv", {"target": "Sales"}),
        ("superstore_order_lines.csv", {"target": "Quantity", "series": "Sub-Category"}),
    ],
)
def test_what_a_real_log_is_offered_reads_it(real_data, read, refusal, name, settings):
    settings = settings | {"path": str(real_data / "wild" / name)}
    assert read(**settings | offered(refusal(**settings))).panel.notna().all().all()


def test_real_order_lines_make_48_whole_months(real_data, read):
    path = real_data / "wild" / "superstore_order_lines.csv"
    expected = pd.read_csv(path, parse_dates=[0]).resample("MS", on="Order Date")["Sales"].sum()
    result = read(path=str(path), target="Sales", resample="MS", aggregation="sum")
    assert len(expected) == 48
    np.testing.assert_allclose(result["Sales"], expected)


def test_a_real_till_log_is_counted_by_item(real_data, read):
    path = real_data / "wild" / "bakery_till_log.csv"
    result = read(path=str(path), target="sold", series="Item", resample="D", aggregation="count")
    totals = result.panel.groupby("series")["target:sold"].sum()
    assert totals.to_dict() == pd.read_csv(path)["Item"].str.strip().value_counts().to_dict()


@pytest.mark.parametrize(("freq", "steps", "last"), [(None, 403, 8.8), ("QS", 134, 7.9), ("YS", 33, 2.5)])
def test_a_real_table_of_three_frequencies(real_data, read, freq, steps, last):
    path = real_data / "wild" / "ons_cpih_three_frequencies.csv"
    target = "CPIH ANNUAL RATE 00: ALL ITEMS 2015=100"
    values = read(path=str(path), target=target, freq=freq)[target]
    assert (len(values), values[-1]) == (steps, last)
