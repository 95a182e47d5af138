"""Parquet files, written for speed."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def write_table(path: Path, frame: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    # A column that cannot hold nulls is written a third faster.
    table = table.cast(
        pa.schema(
            [f.with_nullable(table[f.name].null_count > 0) for f in table.schema], table.schema.metadata
        )
    )
    # Steps and times advance evenly, so their differences take almost no room.
    counters = [
        field.name for field in table.schema if field.type == pa.int64() or pa.types.is_timestamp(field.type)
    ]
    pq.write_table(
        table,
        path,
        compression="none",
        write_batch_size=2**16,
        use_dictionary=[field.name for field in table.schema if pa.types.is_dictionary(field.type)],
        column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        write_statistics=["step"] if "step" in frame else False,
    )


def write_stacked(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """One frame after another. Categories become plain text, so that readers meet none that have no rows."""
    tables, text = [], []
    for frame in frames:
        table, text = pa.Table.from_pandas(frame, preserve_index=False), list(frame.select_dtypes("category"))
        tables.append(
            pa.table({name: table[name].cast(pa.string()) if name in text else table[name] for name in frame})
        )
    pq.write_table(pa.concat_tables(tables), path, use_dictionary=text, row_group_size=2**18)


def read_steps(
    path: Path, first: int | None = None, last: int | None = None, columns: list[str] | None = None
) -> pd.DataFrame:
    """The rows of a panel from step `first` to step `last`, with only the categories that occur in them."""
    filters = [("step", test, bound) for test, bound in ((">=", first), ("<=", last)) if bound is not None]
    return drop_unused_categories(pd.read_parquet(path, columns=columns, filters=filters or None))


def drop_unused_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Sorted, too: a category that first occurs after a cutoff must leave no trace before it."""
    for name in frame.select_dtypes("category"):
        used = frame[name].value_counts(sort=False).loc[lambda counts: counts > 0].index
        frame[name] = frame[name].cat.set_categories(sorted(used))
    return frame
