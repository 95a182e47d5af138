"""Check each value on its own: infinities and the user's bounds."""

import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaErrors

from nightcast.reading.log import cite, count, quote
from nightcast.reading.tables.vocabulary import name_key
from nightcast.schemas.data import DataSpec
from nightcast.schemas.tables import number_column


def value_problems(rows: pd.DataFrame, data: DataSpec) -> list[str]:
    """What is wrong with the study's columns of numbers, in rows that carry `__file` and `__line`."""
    bounds = {name_key(name): pair for name, pair in data.bounds.items()}
    names = [name for name in data.roles if name in rows and rows[name].dtype.kind in "if"]
    schema = pa.DataFrameSchema({name: number_column(*bounds.get(name_key(name), ())) for name in names})
    try:
        schema.validate(rows[names], lazy=True, inplace=True)
    except SchemaErrors as failures:
        return [_explain(rows, failure) for failure in failures.schema_errors]
    return []


def _explain(rows: pd.DataFrame, failure: pa.errors.SchemaError) -> str:
    name, failed = failure.schema.name, ~failure.check_output.to_numpy()
    return (
        f"Column {quote(name)} is {failure.check.name} in {count(failed.sum(), 'row')} "
        f"({cite(rows, failed, rows[name])}). {failure.check.description}"
    )
