"""A joined value counts from when it was published, not from when its period ended."""

import numpy as np
import pandas as pd
import pytest

from nightcast.schemas.errors import InputError
from nightcast.schemas.loading import load_data


def sales(last, first="2023-06-01", freq="D"):
    days = pd.date_range(first, last, freq=freq)
    return pd.DataFrame({"day": days, "y": np.arange(len(days)) + 0.5})


def cpi(last):
    """Each month's figure is its year and number, such as 2401."""
    months = pd.date_range("2022-01", last, freq="MS")
    return pd.DataFrame({"month": months.strftime("%Y-%m"), "cpi": months.strftime("%y%m").astype(int)})


@pytest.fixture
def join(read):
    def run(rows, other, layout=None, delay=None, **settings):
        entry = "b.csv" if delay is None else {"path": "b.csv", "delay": delay}
        return read(rows, layout, files={"b.csv": other}, join=[entry], **settings or {"past": "cpi"})

    return run


def first_day_with(result, value, name="cpi"):
    return result.times[result[name].index(value)]


def test_the_backtest_is_as_stale_as_the_live_forecast(join):
    # On 10 March, February's figure is not out, and January's is 38 days old.
    result = join(sales("2024-03-10"), cpi("2024-01"))
    assert (result["cpi"][-1], first_day_with(result, 2309)) == (2401, "2023-11-08")
    assert None not in result["cpi"] and "38 days after" in result.notes


@pytest.mark.parametrize("last", ["2024-02-15", "2024-02-29", "2024-03-01", "2024-03-14"])
def test_no_figure_is_used_before_it_was_published(join, last):
    # Each figure comes out on the 15th of the next month.
    result = join(sales(last), cpi("2024-01"))
    assert result["cpi"][-1] == 2401
    assert first_day_with(result, 2309) >= "2023-10-15"


@pytest.mark.parametrize(
    ("delay", "day"),
    [
        ("14d", "2023-10-15"),
        ("2 weeks", "2023-10-15"),
        ("1mo", "2023-11-01"),
        (2, "2023-12-01"),
        (0, "2023-10-01"),
    ],
)
def test_a_stated_delay_wins(join, delay, day):
    assert first_day_with(join(sales("2024-03-20"), cpi("2024-02"), delay=delay), 2309) == day


def test_the_delay_is_inferred_once(join):
    first = join(sales("2024-02-20"), cpi("2024-01"))
    later = join(sales("2024-03-16"), cpi("2024-02"), first.layout)
    assert later["cpi"][: len(first.panel)] == first["cpi"]
    recent = join(sales("2024-03-16", first="2024-03-15"), cpi("2024-02"), later.layout)
    assert recent["cpi"] == later["cpi"][-2:] == [2401, 2401]


def test_a_file_that_is_later_than_usual_is_pointed_out(join):
    layout = join(sales("2024-02-20"), cpi("2024-01")).layout
    assert '"cpi" in b.csv is 1 value behind' in join(sales("2024-03-25"), cpi("2024-01"), layout).notes


def test_a_model_that_learned_with_no_delay_keeps_its_inputs(join):
    old = join(sales("2024-02-20"), cpi("2024-01"), delay=0)
    old.layout.tables["join0"].delays = None
    assert join(sales("2024-02-20"), cpi("2024-01"), old.layout)["cpi"] == old["cpi"]


def test_each_column_has_its_own_delay(join):
    other = cpi("2024-03").assign(gdp=lambda rows: rows["cpi"].where(rows["cpi"] <= 2401))
    result = join(sales("2024-03-01", freq="MS"), other, past=["cpi", "gdp"])
    assert (result["cpi"][-3:], result["gdp"][-3:]) == ([2401, 2402, 2403], [2311, 2312, 2401])


def test_a_file_of_weekdays_is_late_by_its_own_steps(join):
    other = sales("2024-03-08", freq="B").assign(cpi=lambda rows: rows["day"].dt.day).drop(columns="y")
    assert join(sales("2024-03-10"), other)["cpi"][-5:-2] == [6, 7, 8]
    assert join(sales("2024-03-11", freq="B"), other)["cpi"][-3:] == [6, 7, 8]


def test_a_plan_that_has_run_out_is_not_shifted(join):
    plan = sales("2024-03-01").assign(promo=lambda rows: rows["day"].dt.day).drop(columns="y")
    result = join(sales("2024-03-05"), plan, known="promo")
    assert result["promo"][-6:] == [29, 1, None, None, None, None]


def test_a_delayed_known_figure_reaches_further_ahead(join):
    result = join(sales("2024-02-20"), cpi("2024-01"), delay="14d", known="cpi")
    assert (result.times[-1], result["cpi"][-1]) == ("2024-03-14", 2401)


def test_counted_rows_are_late_by_steps(join):
    rows, other = pd.DataFrame({"t": range(9), "y": range(9)}), pd.DataFrame({"t": range(7), "cpi": range(7)})
    assert join(rows, other, time="t", past="cpi")["cpi"] == [None, None, *range(7)]
    with pytest.raises(InputError, match="number of steps"):
        join(rows, other, delay="1d", time="t", past="cpi")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [({"path": "b.csv", "delay": "15m"}, "not a delay"), ({"path": "b.csv", "lag": 1}, "delay: 15d")],
)
def test_a_delay_that_cannot_be_read_is_refused(entry, cause):
    with pytest.raises(InputError, match=cause):
        load_data({"data": {"path": "a.csv", "target": "y", "join": ["c.csv", entry]}})
