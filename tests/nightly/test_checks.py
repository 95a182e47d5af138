"""Bad data is refused and ordinary revisions pass, on panels made by hand."""

import numpy as np
import pandas as pd
import pytest

from nightcast import InputError
from nightcast.nightly.checks import refuse_problems, review_rows
from nightcast.schemas.plan import Problem
from nightcast.schemas.reading import DataProfile

Y, OLD, NEW = "target:y", 200, 207


def panel(steps=NEW, series="abc", seed=0):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=NEW)
    parts = [
        pd.DataFrame({"series": name, "step": range(NEW), "time": days}).assign(
            **{
                Y: (300 * np.exp(rng.normal(0, 0.01, NEW).cumsum())).round(2),
                "known:t": rng.normal(15, 2, NEW),
            }
        )[:steps]
        for name in series
    ]
    return pd.concat(parts, ignore_index=True).astype({"series": "category"})


def review(new, old=None, was_unterminated=False, **flags):
    reading = DataProfile(rows=len(new), head=[], columns=[], notes=[], **flags)
    return review_rows(
        new, reading, panel(OLD) if old is None else old, Problem(horizon=7, season=7), was_unterminated
    )


def changed(where, change, label=Y):
    frame = panel()
    rows = frame.eval(where)
    frame.loc[rows, label] = change(frame.loc[rows, label])
    return frame


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (panel(150), "truncated: it ends at 2024-05-29, and reached 2024-07-18 before"),
        (panel().query("step >= 100"), "truncated: it has 321 observed rows, and had 600 before"),
        (panel(series="ab"), '"y" of series c has vanished'),
        (panel().query("series == 'a' or step < 200"), '"y" of series b, c has stopped'),
        (changed("step >= 200", lambda y: y * 1000), "changed unit: its new values are"),
        (changed("step >= 203", lambda y: y / 1000), "changed unit: its new values are"),
        (changed("step >= 200 and series == 'b'", lambda y: y / 10), "series b seems to have changed unit"),
        (changed("step >= 0", lambda y: y * 100), "its whole history is 100 times what it was"),
        (
            changed("step >= 0", lambda t: t * 1.8 + 32, "known:t"),
            '"t" of series a, b, c may have changed unit',
        ),
    ],
)
def test_bad_data_is_refused_with_the_way_to_accept_it(frame, cause):
    with pytest.raises(InputError, match=f"(?s){cause}.*--accept"):
        refuse_problems(review(frame))


def test_a_cut_last_line_is_refused_but_a_file_that_never_ends_its_line_passes():
    assert "cut short" in review(panel(), cut_short=True).problems[0]
    assert "no line end" in review(panel(), unterminated=True).problems[0]
    assert not review(panel(), was_unterminated=True, unterminated=True).problems
    cut = changed("step == 206 and series == 'c'", lambda y: y // 100)
    assert review(cut, was_unterminated=True, unterminated=True).problems


@pytest.mark.parametrize(
    "frame",
    [
        panel(),
        panel(OLD),
        panel(series="abcd"),
        panel().query("step >= 7"),
        changed("step == 198", lambda y: y * 1.5),
        changed("step >= 200", lambda y: y * 1.4),
        changed("step == 204", lambda y: y * 30),
        changed("step >= 200", lambda y: y * 0),
    ],
    ids=["new rows", "same", "new series", "rolling", "corrected", "level shift", "spike", "closed"],
)
def test_ordinary_changes_pass(frame):
    found = review(frame)
    assert not found.problems and not found.factors


@pytest.mark.parametrize(("until", "factor"), [(NEW, 0.1), (203, 0.9962), (195, 0.97)])
def test_a_split_or_dividend_passes_with_its_factor(until, factor):
    found = review(changed(f"step < {until} and series == 'b'", lambda y: (y * factor).round(2)))
    assert not found.problems
    assert found.factors == {Y: {"b": pytest.approx(factor, rel=1e-4)}}


def test_one_late_series_among_many_is_only_a_warning():
    found = review(panel(series="abcdefgh").query("series != 'h' or step < 200"), panel(OLD, "abcdefgh"))
    assert not found.problems and "series h has stopped" in found.notes[0].text


def test_spiky_intermittent_values_are_not_taken_for_a_new_unit():
    rng, frame = np.random.default_rng(1), panel(series="a")
    for _ in range(20):
        frame[Y] = rng.exponential(5, NEW).round(1) * (rng.random(NEW) < 0.4)
        assert not review(frame[:201], frame[:200]).problems
