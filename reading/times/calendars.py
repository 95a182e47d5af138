"""Choose each table's calendar, and give its rows their steps."""

from nightcast.reading.times.infer import counter_calendar, infer_calendar, period_calendar
from nightcast.reading.times.snap import check_strays, fits, own_ticks, periods, place, snap
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import Moments
from nightcast.schemas.calendar import Calendar


def step_main(timeline: Timeline, earlier: Calendar | None) -> None:
    """The data's own rows. `earlier` is the panel's calendar from a stored layout."""
    data, log, form = timeline.data, timeline.log, timeline.form
    known = form.calendar if data.resample else earlier
    moments = timeline.read_moments(known, earlier)
    check_strays(moments.local, timeline.is_counted, timeline.rows, log)
    source: Calendar | None
    if timeline.is_counted:
        if data.resample:
            log.refuse(
                "data.resample needs times, and the rows are only counted. Remove it, or set data.time."
            )
        source = known or counter_calendar(moments.local)
    else:
        source = known if earlier else infer_calendar(moments, data)

    if data.resample:
        if source and not earlier and not _is_regular(source, moments):
            source = None
        form.calendar = source
        log.calendar = earlier or period_calendar(data.resample, moments, source)
        if source and source.nominal_ticks > log.calendar.nominal_ticks:
            log.refuse(
                f"data.resample ({data.resample}) is finer than the data, which is {source.describe()}."
            )
        _assign_periods(timeline, log.calendar, moments)
    elif source is None:
        log.refuse(f"{timeline.file} has only one time, so its frequency is unknown. Give it more rows.")
    else:
        log.calendar = source
        _assign_steps(timeline, source, moments)


def step_other(timeline: Timeline) -> None:
    """A joined or future file. Its calendar is left unset if its rows take the panel's steps."""
    log, form, main = timeline.log, timeline.form, timeline.log.calendar
    assert main is not None
    is_future = timeline.key == "future"
    moments = timeline.read_moments(form.calendar, main)
    if timeline.is_timeless:
        timeline.rows["__step"] = timeline.rows["__tick"] = 0
        return
    if timeline.is_counted != (main.unit == "row") or not timeline.time.columns:
        log.refuse(
            f"{timeline.file} cannot be matched to the data: "
            "both need times, or both a column that counts steps."
        )
    own = form.calendar
    if own is None and not timeline.is_counted:
        plain = timeline.data.model_copy(update={"freq": None, "calendar": None, "absent": "missing"})
        own = infer_calendar(moments, plain)
    ratio = own.nominal_ticks / main.nominal_ticks if own else 1.0
    if timeline.data.resample and ratio < 1:
        form.calendar = None
        _assign_periods(timeline, main, moments)
        return
    if is_future and ratio < 1 and not main.is_intraday:
        log.refuse(
            f"{timeline.file} is {own and own.describe()}, and the data is {main.describe()}. Give "
            "data.future one row for each of the data's steps."
        )
    # A few future rows say little about their own spacing, unless they are whole days for intraday data.
    is_coarser = own is not None and ratio > 1 and (own.unit != main.unit or len(moments.local) > 3)
    if own is None or (is_future and not is_coarser):
        steps, near, _ = snap(main, moments)
        timeline.rows["__step"], timeline.rows["__tick"] = steps, steps
        if not near.any():
            log.refuse(
                f"No time in {timeline.file} falls on the data's calendar, which is {main.describe()}."
            )
        timeline.keep(near)
        return
    form.calendar = own
    _assign_steps(timeline, own, moments)


def _is_regular(calendar: Calendar, moments: Moments) -> bool:
    """Whether the rows keep to a calendar, unlike events, which a fine enough grid also fits."""
    steps, near, _ = snap(calendar, moments)
    return fits(near) and 2 * len(distinct(steps)) > steps.max() - steps.min()


def _assign_steps(timeline: Timeline, calendar: Calendar, moments: Moments) -> None:
    steps, near = place(calendar, moments, timeline.rows, timeline.log)
    # Rows on one step repeat each other, whatever their exact times.
    timeline.rows["__step"] = timeline.rows["__tick"] = steps
    timeline.keep(near)


def _assign_periods(timeline: Timeline, calendar: Calendar, moments: Moments) -> None:
    timeline.rows["__step"] = periods(calendar, own_ticks(calendar, moments))
    timeline.rows["__tick"] = moments.instants
