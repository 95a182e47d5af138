"""Tonight's rows beside the accepted ones, on panels made by hand."""

import numpy as np
import pandas as pd
import pytest

from nightcast import InputError
from nightcast.nightly.checks import refuse_problems, review_rows
from nightcast.schemas.calendar import DAY, Calendar
from nightcast.schemas.plan import Problem
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.review import Expected
from nightcast.store.tables import drop_unused_categories

Y, OLD, NEW = "target:y", 200, 207
CALENDAR = Calendar(unit="day", origin=19723 * DAY)  # from 2024-01-01


def panel(steps=NEW, series="abc", seed=0):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=NEW + 40)
    parts = []
    for name in series:
        values = {
            Y: (300 * np.exp(rng.normal(0, 0.01, len(days)).cumsum())).round(2),
            "known:t": rng.normal(15, 2, len(days)),
        }
        parts.append(pd.DataFrame({"series": name, "step": range(len(days)), "time": days, **values})[:steps])
    return pd.concat(parts, ignore_index=True).astype({"series": "category"})


def merge(new, old=None, flags=None, **expected):
    profile = DataProfile(rows=len(new), head=[], columns=[], notes=[], **flags or {})
    expected = Expected(
        **{"problem": Problem(horizon=7, season=7, step_days=1), "unterminated": False} | expected
    )
    new = drop_unused_categories(new.reset_index(drop=True))
    return review_rows(new, profile, CALENDAR, panel(OLD) if old is None else old, expected)


def review(*arguments, **options):
    return merge(*arguments, **options)[1]


def changed(where, change, label=Y, steps=NEW):
    frame = panel(steps)
    rows = frame.eval(where)
    frame.loc[rows, label] = change(frame.loc[rows, label])
    return frame


def kinds(found):
    return [(trouble.kind, trouble.series) for trouble in found.troubles]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (panel(150), "truncated: it ends at 2024-05-29, and reached 2024-07-18 before"),
        (panel(198).query("step > 100"), "truncated"),
        (changed("step >= 200", lambda y: y * 1000), "changed unit: its new values are"),
        (changed("step >= 203", lambda y: y / 1000), "changed unit: its new values are"),
        (changed("step >= 0", lambda y: y * 100), "its whole history is 100 times what it was"),
    ],
)
def test_data_that_is_mostly_unusable_is_refused_with_the_way_to_accept_it(frame, cause):
    with pytest.raises(InputError, match=f"(?s){cause}.*--accept"):
        refuse_problems(review(frame))


def test_a_cut_last_line_is_refused_but_a_file_that_never_ends_its_line_passes():
    assert "cut short" in review(panel(), flags={"cut_short": True}).problems[0]
    assert "no line end" in review(panel(), flags={"unterminated": True}).problems[0]
    assert not review(panel(), flags={"unterminated": True}, unterminated=True).problems


@pytest.mark.parametrize(
    "frame",
    [
        panel(),
        panel(OLD),
        panel(series="abcd"),
        changed("step == 198", lambda y: y * 1.5),
        changed("step >= 200", lambda y: y * 1.3),
        changed("step == 204", lambda y: y * 30),
        changed("step == 200", lambda y: y * 5, steps=201),
        changed("step == 200", lambda y: y / 10, steps=201),
        changed("step == 200", lambda t: 0.2, "known:t", steps=201),
        changed("step >= 200", lambda y: y * 0),
        changed("step >= 0", lambda y: y + np.random.default_rng(1).normal(0, 2, len(y))),
    ],
    ids=[
        "new rows",
        "same",
        "new series",
        "corrected",
        "new level",
        "spike",
        "five times",
        "a tenth",
        "cold",
        "closed",
        "small revisions",
    ],
)
def test_ordinary_changes_pass_as_they_are(frame):
    rows, found = merge(frame)
    assert not (found.problems or found.factors or found.troubles)
    np.testing.assert_array_equal(rows[Y], frame[Y])


@pytest.mark.parametrize("first", [7, 150, 197, 200])
def test_an_export_of_recent_rows_is_merged_and_its_corrections_win(first):
    whole = changed(f"step == {first}", lambda y: y + 9)
    rows, found = merge(whole.query("step >= @first"))
    assert not (found.problems or found.factors or found.troubles)
    np.testing.assert_array_equal(rows[[Y, "known:t"]], whole[[Y, "known:t"]])
    assert list(rows["time"]) == list(whole["time"])


def test_an_old_correction_among_recent_rows_erases_nothing_between():
    whole = changed("step == 50", lambda y: y + 9)
    export = whole.query("step >= 50").copy()
    export.loc[export["step"].between(51, 199), Y] = np.nan
    np.testing.assert_array_equal(merge(export)[0][Y], whole[Y])


def test_where_no_row_means_zero_a_series_that_recent_rows_lack_sold_nothing():
    rows, found = merge(panel().query("step >= 200 and series != 'c'"), absent_is_zero=True)
    assert not found.troubles
    np.testing.assert_array_equal(rows[Y], changed("step >= 200 and series == 'c'", lambda y: 0)[Y])


def as_read(rows):
    """As the reader lays out these rows where no row means zero."""
    grid = panel(rows["step"].max() + 1)
    grid = grid[
        grid["step"] >= grid["series"].astype(str).map(rows.groupby(rows["series"].astype(str))["step"].min())
    ]
    values = rows.set_index(["series", "step"])[Y].reindex(
        pd.MultiIndex.from_frame(grid[["series", "step"]]), fill_value=0
    )
    return grid.assign(**{Y: values.to_numpy()})


@pytest.mark.parametrize("change", [lambda y: y + 9, lambda y: 0])
@pytest.mark.parametrize(
    "corrected",
    ["series == 'a' and step == 195 or series == 'b' and step == 199", "step == 170", "step == 3"],
)
def test_where_no_row_means_zero_a_late_correction_changes_its_own_rows_alone(corrected, change):
    whole = changed(corrected, change, steps=201)
    rows, found = merge(as_read(whole.query(f"step == 200 or {corrected}")), absent_is_zero=True)
    assert not (found.problems or found.troubles)
    np.testing.assert_array_equal(rows[Y], whole[Y])


@pytest.mark.parametrize("first", [0, 196])
def test_where_no_row_means_zero_a_row_that_is_gone_from_repeated_steps_was_cancelled(first):
    whole = changed("series == 'a' and step == 198", lambda y: 0)
    rows, _ = merge(whole.query("step >= @first"), absent_is_zero=True)
    np.testing.assert_array_equal(rows[Y], whole[Y])


@pytest.mark.parametrize(("quiet", "skipped"), [("step < 0", np.nan), ("step % 3 == 0", 0)])
def test_where_no_row_means_zero_a_skipped_day_is_zero_only_if_such_days_are_usual(quiet, skipped):
    old = changed(quiet, lambda y: 0, steps=OLD)
    rows, _ = merge(panel().query("step == 201"), old, absent_is_zero=True)
    np.testing.assert_array_equal(rows.query("step == 200")[Y], [skipped] * 3)


@pytest.mark.parametrize("hole", [195, 197])
def test_rows_that_fill_a_hole_take_back_no_later_ones(hole):
    old = changed(f"step == {hole}", lambda y: np.nan, steps=OLD)
    rows, found = merge(panel().query("191 <= step <= 197"), old)
    assert not found.problems
    np.testing.assert_array_equal(rows[Y], panel(OLD)[Y])


@pytest.mark.parametrize("typed", [201, 230])
@pytest.mark.parametrize("first", [0, 190])
def test_a_mistyped_date_that_was_accepted_is_taken_back_by_the_corrected_file(typed, first):
    accepted = panel(typed + 1, "a")
    accepted.loc[typed, Y] = accepted.loc[200, Y]
    accepted.loc[200 : typed - 1, Y] = np.nan
    rows, found = merge(panel(201, "a").query("step >= @first"), accepted)
    assert (found.problems, found.origin) == ([], 200)
    np.testing.assert_array_equal(rows[Y].dropna(), panel(201, "a")[Y])


@pytest.mark.parametrize(
    ("frame", "late"),
    [
        (panel(series="ab"), ["c"]),
        (panel().query("series != 'c' or step < 200"), ["c"]),
        (panel().query("series == 'a' or step < 200"), ["b", "c"]),
    ],
)
def test_late_or_dropped_series_keep_their_history_and_hold_up_no_other(frame, late):
    rows, found = merge(frame)
    assert (found.problems, found.origin, kinds(found)) == ([], NEW - 1, [("late", late)])
    assert rows.groupby("series")[Y].count().to_dict() == {
        name: OLD if name in late else NEW for name in "abc"
    }


def test_one_series_a_step_ahead_does_not_make_the_others_late():
    found = review(panel(series="abcdefgh").query("series == 'h' or step < 206"), panel(OLD, "abcdefgh"))
    assert (found.origin, found.troubles) == (205, [])


def test_one_series_that_alone_still_gets_rows_is_told_of():
    found = review(panel(series="abcd").query("series == 'a' or step < 200"), panel(OLD, "abcd"))
    assert "Most series end at 2024-07-18" in found.troubles[0].text


@pytest.mark.parametrize(("before", "now", "warns"), [(199, 200, False), (200, 200, True), (180, 180, True)])
def test_a_past_input_is_missing_while_it_gets_no_further_however_it_lags(before, now, warns):
    old, new = (
        changed(f"step >= {end}", lambda t: np.nan, "known:t", steps).rename(columns={"known:t": "past:t"})
        for end, steps in ((before, 200), (now, 201))
    )
    assert kinds(review(new, old)) == [("missing input", [])] * warns


@pytest.mark.parametrize(
    ("where", "factor"), [("series == 'b'", 2.2046), ("step > 0", 2.2046), ("series == 'b'", 1000)]
)
def test_new_rows_in_another_unit_are_told_of_and_not_learned_from_until_accepted(where, factor):
    frame = changed(f"step >= 201 and {where}", lambda y: y * factor)
    found, series = review(frame), list(frame.query(where)["series"].unique())
    assert (found.problems, kinds(found)) == ([], [("changed unit", series)])
    assert found.held_out == dict.fromkeys(series, ("2024-07-20 00:00:00/2024-07-25 00:00:00",))
    later = review(frame, accepted=found.troubles[0].keys)
    assert not later.held_out
    assert later.troubles[0].keys == found.troubles[0].keys, "or the acceptance would be forgotten"


def test_an_input_in_another_unit_stays_out_when_the_export_has_rolled_past_the_history():
    fahrenheit, rows, keys = changed("step >= 0", lambda t: t * 1.8 + 32, "known:t", 235), panel(OLD), []
    for end in range(201, 236, 3):
        rows, found = merge(fahrenheit.query(f"{end - 28} <= step < {end}"), rows, warned=keys)
        keys = found.troubles[0].keys
    assert rows["known:t"].max() < 30
    assert not review(panel(236).query("step >= 195"), rows, warned=keys).troubles


def test_an_input_in_another_unit_is_done_without_until_accepted():
    frame = changed("step >= 0", lambda t: t * 1.8 + 32, "known:t")
    rows, found = merge(frame)
    assert (found.problems, kinds(found)) == ([], [("changed unit", [])])
    np.testing.assert_array_equal(rows["known:t"].dropna(), panel(OLD)["known:t"])
    rows, found = merge(frame, accepts_all=True)
    assert found.new_meaning and rows["known:t"].equals(frame["known:t"])


@pytest.mark.parametrize(("until", "factor"), [(NEW, 0.1), (203, 0.9962), (195, 0.97)])
def test_a_split_or_dividend_passes_with_its_factor_which_reaches_rows_that_the_export_lacks(until, factor):
    whole = changed(f"step < {until} and series == 'b'", lambda y: (y * factor).round(2))
    rows, found = merge(whole.query("step >= 60"))
    assert not found.problems
    assert found.factors == {Y: {"b": pytest.approx(factor, rel=1e-4)}}
    np.testing.assert_allclose(rows[Y], whole[Y], rtol=1e-3)


def test_spiky_intermittent_values_are_not_taken_for_a_new_unit():
    rng, frame = np.random.default_rng(1), panel(series="a")
    for _ in range(20):
        frame[Y] = rng.exponential(5, NEW).round(1) * (rng.random(NEW) < 0.4)
        found = review(frame[:201], frame[:200])
        assert not (found.problems or found.troubles)
