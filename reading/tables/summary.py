"""The first rows and the statistics that describe a table to its owner."""

import numpy as np
import pyarrow as pa

from nightcast.reading.tables.names import own_names
from nightcast.schemas.reading import ColumnSummary, DataProfile

HEAD = 5


def summarise(table: pa.Table, profile: DataProfile) -> None:
    names = own_names(table.column_names)
    profile.rows = len(table)
    profile.head = [
        [_shown(row[name]) for name in names] for row in table.select(names).slice(0, HEAD).to_pylist()
    ]
    profile.columns = [_summarise_column(name, table[name]) for name in names]


def _summarise_column(name: str, column: pa.ChunkedArray) -> ColumnSummary:
    summary = ColumnSummary(name=name, type="text", missing=column.null_count)
    if pa.types.is_timestamp(column.type):
        summary.type = "time"
    elif column.type in (pa.int64(), pa.float64()):
        summary.type = "number"
        values = column.to_numpy()
        # Squares of larger numbers overflow, and JSON holds no infinity.
        values = values[np.abs(values) < 1e150]
        if len(values):
            summary.min, summary.max = float(values.min()), float(values.max())
            summary.mean = float(values.mean())
            summary.std = float(values.std(ddof=1)) if len(values) > 1 else None
            summary.median = float(np.median(values, overwrite_input=True))
    return summary


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else str(value).removesuffix(" 00:00:00")[:200]
