"""Choose each table's calendar, and give its rows their steps."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from nightcast.reading.log import IngestLog, cite, count
from nightcast.reading.times.changes import update_calendar
from nightcast.reading.times.frequency import read_frequency
from nightcast.reading.times.infer import counter_calendar, infer_calendar
from nightcast.reading.times.misdated import without_misdated
from nightcast.reading.times.periods import period_calendar
from nightcast.reading.times.rows import indexed_rows
from nightcast.reading.times.snap import fits, period_of, snap
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.stamps import check_format
from nightcast.reading.times.strays import check_off_calendar
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import RowTimes, check_zone
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.ticks import DAY
from nightcast.schemas.troubles import LastNight

# Here and in validation each column keeps a block of its own, which spares copying long tables.
warnings.filterwarnings("ignore", "DataFrame is highly fragmented", module=r"nightcast\.reading")


def index_tables(
    load: Callable[[str], pa.Table],
    data: DataSpec,
    stored: Layout | None,
    log: IngestLog,
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table that the study uses, with its rows on their steps. `load` gives the cells of a key in the log."""
    check_zone(data.timezone)
    check_format(data.date_format)
    log.problems += log.text_targets
    for key in list(log.tables):
        cells = load(key)
        if not len(cells) or (key != "data" and not set(cells.column_names) & set(data.roles)):
            del log.tables[key]
            continue
        with log.reading(key):
            timeline = Timeline(key, cells, data, log)
            if key == "data":
                _index_data(timeline, stored.calendar if stored else None, log.last_night)
            else:
                _index_inputs(timeline)
        if key in log.tables:
            yield key, indexed_rows(timeline)


def _index_data(timeline: Timeline, stored: Calendar | None, last_night: LastNight | None) -> None:
    """The data's own rows. `stored` is the panel's calendar from a stored layout."""
    data, log = timeline.data, timeline.log
    own = timeline.form.calendar if data.resample else stored
    times = without_misdated(timeline, timeline.read_row_times(own, stored), stored, last_night)
    if timeline.is_counted:
        if data.resample:
            log.refuse(
                "data.resample needs times, and the rows are only counted. Remove it, or set data.time."
            )
        own = own or counter_calendar(times.local)
    elif stored is None:
        own = infer_calendar(_up_to_last_value(timeline, times), data) or infer_calendar(times, data)
    if data.resample:
        _index_periods(timeline, own, stored, times)
        return
    if own is None:
        log.refuse(f"{timeline.file} has only one time, so its frequency is unknown. Give it more rows.")
    log.calendar = _updated(timeline, own, times, data)
    _assign_steps(timeline, log.calendar, times)


def _index_inputs(timeline: Timeline) -> None:
    """A joined or future file. Its calendar is left unset if its rows take the panel's steps."""
    log, form, main = timeline.log, timeline.form, timeline.log.calendar
    assert main is not None
    is_future = timeline.key == "future"
    times = timeline.read_row_times(form.calendar, main)
    if timeline.is_timeless:
        timeline.rows["__step"] = timeline.rows["__tick"] = 0
        return
    if timeline.is_counted != (main.unit == "row") or not timeline.time.columns:
        log.refuse(
            f"{timeline.file} cannot be matched to the data: "
            "both need times, or both a column that counts steps."
        )
    # These settings describe the data's own rows.
    settings = timeline.data.model_copy(update={"freq": None, "calendar": None, "absent": "missing"})
    own = form.calendar
    if own is None and not timeline.is_counted:
        own = infer_calendar(times, settings)
    is_finer = own is not None and own.nominal_ticks < main.nominal_ticks
    if is_finer and timeline.data.resample:
        form.calendar = None
        _assign_periods(timeline, main, times)
    elif own and is_finer and is_future and not main.is_intraday:
        log.refuse(
            f"{timeline.file} is {own.describe()}, and the data is {main.describe()}. Give "
            "data.future one row for each of the data's steps."
        )
    elif own is None or (is_future and not _is_surely_coarser(own, main, times)):
        _assign_panel_steps(timeline, main, times)
    else:
        form.calendar = _updated(timeline, own, times, settings)
        _assign_steps(timeline, form.calendar, times)


def _index_periods(
    timeline: Timeline, own: Calendar | None, stored: Calendar | None, times: RowTimes
) -> None:
    """Rows that are to be resampled. `own` is the calendar of the rows themselves, which a log lacks."""
    data, log = timeline.data, timeline.log
    wanted = read_frequency(str(data.resample), "resample")
    if own and not stored and not _is_regular(own, times):
        own = None
    if own:
        own = _updated(timeline, own, times, data)
    timeline.form.calendar = own
    calendar = stored or period_calendar(wanted, times, own)
    if own and own.nominal_ticks > calendar.nominal_ticks:
        log.refuse(f"data.resample ({data.resample}) is finer than the data, which is {own.describe()}.")

    # With `resample: B`, a weekend's rows count toward Friday, as they do in pandas.
    inherits_closures = calendar.unit == "day" and not wanted.weekdays_only
    if calendar.skips_days or (inherits_closures and calendar.is_intraday):
        size = wanted.every if wanted.unit == "clock" else DAY
        starts = times.local // size * size
        counted = starts[~timeline.is_blank()]
        if not inherits_closures:
            counted = calendar.ticks(calendar.floor(counted))
        calendar = update_calendar(calendar, counted, False, log)
        if inherits_closures:
            times = _drop_closed_periods(timeline, calendar, starts, times)
    log.calendar = calendar
    _assign_periods(timeline, calendar, times)


def _drop_closed_periods(
    timeline: Timeline, calendar: Calendar, starts: np.ndarray, times: RowTimes
) -> RowTimes:
    """A row on a day or in an hour that has no step must not be added to the period before it."""
    is_open = snap(calendar, starts).is_near
    if is_open.all():
        return times
    timeline.log.note(
        "repair",
        f"Left out {count((~is_open).sum(), 'row')} off the calendar, which is {calendar.describe()} "
        f"({cite(timeline.rows, ~is_open)}).",
    )
    timeline.keep(is_open)
    return times.select(is_open)


def _up_to_last_value(timeline: Timeline, times: RowTimes) -> RowTimes:
    """Without the rows of future inputs, which may include closed days."""
    is_blank = timeline.is_blank()
    if not is_blank.any() or is_blank.all():
        return times
    return times.select(times.local <= times.local[~is_blank].max())


def _updated(timeline: Timeline, calendar: Calendar, times: RowTimes, data: DataSpec) -> Calendar:
    is_stated = bool(data.calendar or (data.freq and read_frequency(data.freq, "freq").weekdays_only))
    ticks, is_blank = times.ticks_for(calendar), timeline.is_blank()
    return update_calendar(calendar, ticks[~is_blank] if is_blank.any() else ticks, is_stated, timeline.log)


def _is_regular(calendar: Calendar, times: RowTimes) -> bool:
    """Whether the rows keep to a calendar, unlike events, which a fine enough grid also fits."""
    steps, is_near, _ = snap(calendar, times.ticks_for(calendar))
    return fits(is_near) and 2 * len(distinct(steps)) > steps.max() - steps.min()


def _is_surely_coarser(own: Calendar, main: Calendar, times: RowTimes) -> bool:
    """A few future rows say little about their own spacing, unless they are whole days for intraday data."""
    return own.nominal_ticks > main.nominal_ticks and (own.unit != main.unit or len(times.local) > 3)


def _assign_steps(timeline: Timeline, calendar: Calendar, times: RowTimes) -> None:
    snapped = snap(calendar, times.ticks_for(calendar))
    check_off_calendar(timeline, calendar, times, snapped)
    # Rows on one step repeat each other, whatever their exact times.
    timeline.rows["__step"] = timeline.rows["__tick"] = snapped.steps
    timeline.keep(snapped.is_near)


def _assign_panel_steps(timeline: Timeline, main: Calendar, times: RowTimes) -> None:
    """Inputs for times at which the panel has no step, such as a closed day's weather, are not needed."""
    steps, is_near, _ = snap(main, times.ticks_for(main))
    if not is_near.any():
        timeline.log.refuse(
            f"No time in {timeline.file} falls on the data's calendar, which is {main.describe()}."
        )
    timeline.rows["__step"] = timeline.rows["__tick"] = steps
    timeline.keep(is_near)


def _assign_periods(timeline: Timeline, calendar: Calendar, times: RowTimes) -> None:
    timeline.rows["__step"] = period_of(calendar, times.ticks_for(calendar))
    timeline.rows["__tick"] = times.instants
