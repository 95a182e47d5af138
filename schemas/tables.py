"""The pandera schemas for the rows that enter the panel, and for the panel itself."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pandera.pandas as pa

from nightcast.schemas.panel import columns

# Without a cap, pandera is many times slower on a column that fails throughout.
FAILURE_CASES = 5


def number_column(low: float | None = None, high: float | None = None) -> pa.Column:
    """Each check's name finishes the sentence "The column is ...", and its description gives the cure."""

    def check(test: Callable[[pd.Series], pd.Series], name: str, cure: str) -> pa.Check:
        return pa.Check(test, name=name, description=cure, ignore_na=False, n_failure_cases=FAILURE_CASES)

    checks = [
        check(
            lambda values: ~np.isinf(values), "infinite", "Correct them, or add inf to data.missing_values."
        )
    ]
    cure = "Correct them, list them in data.missing_values, or widen data.bounds."
    if low is not None:
        checks.append(check(lambda values: ~(values < low), f"below the bound {low:.15g}", cure))
    if high is not None:
        checks.append(check(lambda values: ~(values > high), f"above the bound {high:.15g}", cure))
    return pa.Column(checks=checks, nullable=True)


def panel_schema(labels: Iterable[str]) -> pa.DataFrameSchema:
    """The contract of `schemas.panel`, for a panel with these columns."""

    def has_every_step(panel: pd.DataFrame) -> bool:
        series = np.diff(panel["series"].cat.codes.to_numpy())
        return bool(((series > 0) | ((series == 0) & (np.diff(panel["step"].to_numpy()) == 1))).all())

    labels = list(labels)
    return pa.DataFrameSchema(
        {"series": pa.Column("category"), "step": pa.Column("int64"), "time": pa.Column()}
        | {label: pa.Column("float64", nullable=True) for label in columns(labels, "target")}
        | {label: pa.Column(nullable=True) for label in columns(labels, "past", "known", "static")},
        checks=pa.Check(has_every_step),
        strict=True,
    )
