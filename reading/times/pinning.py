"""Give a calendar that was stored without a record of its past the steps of the rows stored with it."""

import numpy as np
import pandas as pd

from nightcast.reading.times.changes import mark_observed
from nightcast.schemas.calendar import Calendar, DayRecord, as_digits
from nightcast.schemas.layout import Layout
from nightcast.schemas.ticks import DAY


def pin_layout(layout: Layout, panel: pd.DataFrame, last_observed: int) -> Layout:
    """The layout with a calendar in which each stored step up to `last_observed` has its stored time.

    `panel` needs only the columns `step` and `time`. A calendar that has its own record is left as it is.
    """
    calendar = layout.calendar
    if calendar.unit == "row" or calendar.observed_until is not None:
        return layout
    if calendar.has_closed_days:
        calendar = _record_days(calendar, panel[panel["step"] <= last_observed].drop_duplicates("step"))
    return layout.model_copy(update={"calendar": mark_observed(calendar, last_observed)})


def _record_days(calendar: Calendar, rows: pd.DataFrame) -> Calendar:
    row_days = pd.DatetimeIndex(rows["time"]).tz_localize(None).as_unit("us").asi8 // DAY
    days, positions = np.unique(row_days, return_index=True)
    numbers = rows["step"].to_numpy()[positions] // len(calendar.slots) * calendar.every
    # The panel may start after step 0, so the origin is found again by counting open days from its first row.
    daily = calendar.model_copy(update={"origin": int(days[0]) * DAY, "slots": (0,), "every": 1})
    lead_in = daily.ticks(np.arange(-max(numbers[0], 0), 0)) // DAY
    open_days = np.concatenate([lead_in, _fill_gaps(calendar, days, numbers)])

    span = np.arange(open_days[0], open_days[-1] + 1)
    record = DayRecord(first=int(span[0]), days=as_digits(np.isin(span, open_days)))
    recorded = daily.model_copy(update={"day_record": record})
    origin = int(recorded.ticks(-numbers[:1])[0])
    return calendar.model_copy(update={"origin": origin, "day_record": record})


def _fill_gaps(calendar: Calendar, days: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The days, with as many more as their numbers skip where one series ends before the next begins."""
    found = [days]
    for gap in np.flatnonzero(np.diff(numbers) > 1):
        between = np.arange(days[gap] + 1, days[gap + 1])
        likeliest_first = between[np.argsort(~calendar.is_open(between), kind="stable")]
        found.append(likeliest_first[: numbers[gap + 1] - numbers[gap] - 1])
    return np.sort(np.concatenate(found))
