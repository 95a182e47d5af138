"""Place each row on a calendar."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.schemas.calendar import DAY, WEEKDAYS, Calendar, weekday_of
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import Layout
from nightcast.store.refs import Ref
from nightcast.tasks.ingest import describe_table, read_rows
from nightcast.tasks.step import step


@step
def build_index(out: Path, table: Ref, data: DataSpec, layout: Layout | None = None) -> None:
    rows = read_rows(table)
    names = list(data.time or (("year", "month", "day", "hour") if "hour" in rows else rows.columns[:1]))
    if data.time == ROW_ORDER:
        ticks, calendar = np.arange(len(rows)), Calendar(unit="row")
    else:
        times = pd.DatetimeIndex(pd.to_datetime(rows[names if len(names) > 1 else names[0]])).as_unit("us")
        ticks = times.asi8
        first, gap = int(ticks.min()), int(np.diff(np.unique(ticks)).min())
        if gap < DAY:
            zone = (data.timezone or "UTC") if times.tz else None
            calendar = Calendar(unit="clock", every=gap, origin=first, timezone=zone)
        elif gap >= 28 * DAY:
            calendar = Calendar(unit="month", every=round(gap / DAY / 30), origin=first)
        elif gap == DAY and weekday_of(ticks).max() < 5:
            calendar = Calendar(unit="day", origin=first, weekdays=WEEKDAYS, exchange="XNYS")
        else:
            calendar = Calendar(unit="day", every=gap // DAY, origin=first)
    layout = layout or Layout(calendar=calendar)
    rows["__step"] = layout.calendar.floor(ticks)
    rows["__series"] = rows[list(data.series)].agg("/".join, axis=1) if data.series else ""
    rows.to_parquet(out / "data.parquet")
    (out / "layout.json").write_text(layout.model_dump_json())
    (out / "reading.json").write_text(describe_table(table).model_dump_json())
