"""Place each row on a calendar: find the time, read it, settle the zone, infer the steps.

Each table is written with the study's columns, `__series`, `__step` and `__tick`, sorted by series and tick.
Rows with the same tick repeat each other: it is the step, or the exact time where rows are to be resampled.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.reading.log import BOOKKEEPING, IngestLog
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.vocabulary import TRUE
from nightcast.reading.times.calendars import step_main, step_other
from nightcast.reading.times.dates import NAT
from nightcast.reading.times.series import explain_repeats
from nightcast.reading.times.stamps import check_format
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import check_zone, zone_of_offsets
from nightcast.schemas.calendar import as_times
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.store.refs import Ref
from nightcast.store.tables import write_table
from nightcast.tasks.ingest import load_table
from nightcast.tasks.outputs import IndexedTables
from nightcast.tasks.step import step

# Here and in validation each column keeps a block of its own, which spares copying long tables.
warnings.filterwarnings(
    "ignore", "DataFrame is highly fragmented", module=r"nightcast\.(reading|tasks\.(index|validate))"
)


@step(IndexedTables, name="index")
def build_index(out: Path, table: Ref, data: DataSpec, layout: Layout | None = None) -> None:
    check_zone(data.timezone)
    check_format(data.date_format)
    log = IngestLog.load(table)
    log.problems += log.text_targets
    for key in list(log.tables):
        cells = load_table(table, key)
        if not len(cells) or (key != "data" and not set(cells.column_names) & set(data.roles)):
            del log.tables[key]
            continue
        timeline = Timeline(key, cells, data, log)
        if key == "data":
            step_main(timeline, layout.calendar if layout else None)
        else:
            step_other(timeline)
        write_table(out / f"{key}.parquet", _arrange(timeline))
    log.save(out)


def timed_rows(table: Ref, data: DataSpec) -> pd.DataFrame:
    """The rows as read, oldest first: `time`, as the file's clock shows it, then the file's own columns."""
    cells = load_table(table, "data")
    timeline = Timeline("data", cells, data, IngestLog.load(table))
    stamps = timeline.read_stamps()
    places = timeline.rows["__row"].to_numpy()
    times = (
        pd.Index(stamps.ticks if timeline.time.columns else places)
        if timeline.is_counted
        else as_times(stamps.ticks)
    )
    if stamps.offsets is not None and (stamps.offsets != NAT).all():
        instants = stamps.ticks - stamps.offsets
        times = as_times(instants, stamps.zone or zone_of_offsets(instants, stamps.offsets))
    rows = cells.select(own_names(cells.column_names)).take(places).to_pandas()
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    rows = rows.rename(columns={"time": "time (as written)"})
    rows = pd.concat([pd.Series(times, name="time"), rows], axis=1)
    direction = -1 if times[0] > times[-1] else 1
    return rows.iloc[::direction].sort_values("time", kind="stable", ignore_index=True)


def _arrange(timeline: Timeline) -> pd.DataFrame:
    """Sort the rows, and keep the study's columns as numbers or categories."""
    placing = ["__series", "__step", "__tick", *BOOKKEEPING]
    rows, data = timeline.rows[[*placing, "__row", *timeline.values]], timeline.data
    series, ticks = rows["__series"].cat.codes.to_numpy(), rows["__tick"].to_numpy()
    if not ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (ticks[1:] >= ticks[:-1]))).all():
        # Rows that are in time order within each series need only the quick sort by series.
        order = np.argsort(series, kind="stable")
        if ((np.diff(ticks[order]) < 0) & (np.diff(series[order]) == 0)).any():
            order = np.lexsort((ticks, series))
        rows = rows.take(order).reset_index(drop=True)
        series, ticks = rows["__series"].cat.codes.to_numpy(), rows["__tick"].to_numpy()
    if ((series[1:] == series[:-1]) & (ticks[1:] == ticks[:-1])).any():
        used = {*data.target, *timeline.keys, *timeline.time.columns.values()}
        spare = [name for name in own_names(timeline.table.column_names) if name not in used]
        hint = explain_repeats(timeline.table, rows, spare, timeline.log.series)
        timeline.log.repeat_hints[timeline.key] = hint

    arranged = {name: rows[name] for name in placing}
    for name in timeline.values:
        column = rows[name]
        if column.dtype.kind in "if" or column.isna().all():
            arranged[name] = column.astype(float)
        elif timeline.form.kinds.get(name) == "boolean":
            arranged[name] = column.str.lower().isin([*TRUE, "1"]).astype(float).where(column.notna())
        elif name in data.target:
            # Already among the problems.
            arranged[name] = pd.to_numeric(column, errors="coerce").astype(float)
        else:
            arranged[name] = column.astype("str").astype("category")
    return pd.DataFrame(arranged, copy=False)
