"""Check each value on its own: infinities and the user's bounds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaErrors

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.tables.vocabulary import name_key
from nightcast.schemas.data import DataSpec
from nightcast.schemas.tables import number_column


def value_problems(rows: pd.DataFrame, data: DataSpec) -> list[str]:
    """What is wrong with the study's columns of numbers, in rows that carry `__file` and `__line`."""
    return [f"{text} {cure}" for _, _, text, cure in _failures(rows, data)]


def without_bad_values(rows: pd.DataFrame, data: DataSpec, log: IngestLog) -> pd.DataFrame:
    """They are problems, unless the log is lenient. Then they become missing."""
    for name, failed, text, cure in _failures(rows, data):
        if log.set_aside(rows, failed, text, cure):
            rows = rows.assign(**{name: rows[name].mask(failed)})
    return rows


def _failures(rows: pd.DataFrame, data: DataSpec) -> Iterator[tuple[str, np.ndarray, str, str]]:
    """For each check that fails: the column, which rows, a sentence and the cure."""
    bounds = {name_key(name): pair for name, pair in data.bounds.items()}
    names = [name for name in data.roles if name in rows and rows[name].dtype.kind in "if"]
    schema = pa.DataFrameSchema({name: number_column(*bounds.get(name_key(name), ())) for name in names})
    try:
        schema.validate(rows[names], lazy=True, inplace=True)
    except SchemaErrors as failures:
        for failure in failures.schema_errors:
            name, failed = failure.schema.name, ~failure.check_output.to_numpy()
            text = (
                f"Column {quote(name)} is {failure.check.name} in {count(failed.sum(), 'row')} "
                f"({cite(rows, failed, rows[name])})."
            )
            yield name, failed, text, failure.check.description
