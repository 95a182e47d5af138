"""A table's rows in order: for the next step, and for the user to look at."""

import numpy as np
import pandas as pd

from nightcast.reading.log import BOOKKEEPING
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.vocabulary import TRUE
from nightcast.reading.times.advice import advise_on_repeats
from nightcast.reading.times.dates import NAT
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import zone_of_offsets
from nightcast.schemas.ticks import as_times

PLACING = ("__series", "__step", "__tick", *BOOKKEEPING)


def indexed_rows(timeline: Timeline) -> pd.DataFrame:
    """The rows sorted by series and tick, with the study's columns as numbers or categories."""
    rows = _sort(timeline.rows[[*PLACING, "__row", *timeline.values]])
    series, ticks = rows["__series"].cat.codes.to_numpy(), rows["__tick"].to_numpy()
    if ((series[1:] == series[:-1]) & (ticks[1:] == ticks[:-1])).any():
        timeline.log.repeat_hints[timeline.key] = advise_on_repeats(timeline, rows)
    columns = {name: rows[name] for name in PLACING}
    columns |= {name: _panel_values(timeline, name, rows[name]) for name in timeline.values}
    return pd.DataFrame(columns, copy=False)


def rows_as_read(timeline: Timeline) -> pd.DataFrame:
    """Oldest first: `time`, as the file's clock shows it, then the file's own columns."""
    stamps = timeline.read_stamps()
    places = timeline.rows["__row"].to_numpy()
    if timeline.is_counted:
        times = pd.Index(stamps.ticks if timeline.time.columns else places)
    elif stamps.offsets is not None and (stamps.offsets != NAT).all():
        instants = stamps.ticks - stamps.offsets
        times = as_times(instants, stamps.zone or zone_of_offsets(instants, stamps.offsets))
    else:
        times = as_times(stamps.ticks)
    rows = timeline.table.select(own_names(timeline.table.column_names)).take(places).to_pandas()
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    rows = rows.rename(columns={"time": "time (as written)"})
    rows = pd.concat([pd.Series(times, name="time"), rows], axis=1)
    direction = -1 if times[0] > times[-1] else 1
    return rows.iloc[::direction].sort_values("time", kind="stable", ignore_index=True)


def _sort(rows: pd.DataFrame) -> pd.DataFrame:
    series, ticks = rows["__series"].cat.codes.to_numpy(), rows["__tick"].to_numpy()
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (ticks[1:] >= ticks[:-1]))).all():
        return rows
    # Rows that are in time order within each series need only the quick sort by series.
    order = np.argsort(series, kind="stable")
    if ((np.diff(ticks[order]) < 0) & (np.diff(series[order]) == 0)).any():
        order = np.lexsort((ticks, series))
    return rows.take(order).reset_index(drop=True)


def _panel_values(timeline: Timeline, name: str, column: pd.Series) -> pd.Series:
    if name in timeline.data.counted:
        return pd.Series(1.0, column.index)
    if column.dtype.kind in "if" or column.isna().all():
        return column.astype(float)
    if timeline.form.kinds.get(name) == "boolean":
        return column.str.lower().isin([*TRUE, "1"]).astype(float).where(column.notna())
    if name in timeline.data.target:
        # That it holds text is already among the problems.
        return pd.to_numeric(column, errors="coerce").astype(float)
    return column.astype("str").astype("category")
