"""Place each row on a calendar: find the time, read it, settle the zone, infer the steps.

Each table is written with the study's columns, `__series`, `__step` and `__tick`, sorted by series and tick.
Rows with the same tick repeat each other: it is the step, or the exact time where rows are to be resampled.
"""

from functools import partial
from pathlib import Path

import pandas as pd

from nightcast.reading.log import IngestLog
from nightcast.reading.times.calendars import index_tables
from nightcast.reading.times.rows import rows_as_read
from nightcast.reading.times.timeline import Timeline
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.troubles import LastNight
from nightcast.store.refs import Ref
from nightcast.store.tables import write_table
from nightcast.tasks.ingest import load_table
from nightcast.tasks.outputs import IndexedTables
from nightcast.tasks.step import step


@step(IndexedTables, name="index")
def build_index(
    out: Path, table: Ref, data: DataSpec, layout: Layout | None = None, last_night: LastNight | None = None
) -> None:
    log = IngestLog.load(table)
    log.last_night = last_night
    for key, rows in index_tables(partial(load_table, table), data, layout, log):
        write_table(out / f"{key}.parquet", rows)
    log.save(out)


def timed_rows(table: Ref, data: DataSpec) -> pd.DataFrame:
    """The rows as read, oldest first: `time`, as the file's clock shows it, then the file's own columns."""
    return rows_as_read(Timeline("data", load_table(table, "data"), data, IngestLog.load(table)))
