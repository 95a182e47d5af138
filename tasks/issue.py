"""Forecast past each series' last observed row. `run`, `retrain` and `predict` all come here."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.bundle import Bundle, Manifest
from nightcast.models.grid import series_starts
from nightcast.schemas.base import Document
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.reading import Note
from nightcast.store.exports import FORECAST_COLUMNS, export
from nightcast.store.refs import Ref
from nightcast.store.tables import drop_unused_categories, read_steps
from nightcast.tasks.cut import observed_ends, row_ranges
from nightcast.tasks.split.periods import format_time
from nightcast.tasks.step import step


class Issued(Document):
    model: str  # the choice that forecast most series
    missing_known: str | None  # which future inputs are lacking, for series that are up to date
    baseline_series: list[str]
    notes: list[Note]


@step
def issue(out: Path, model: Ref, panel: Ref, first: int | None = None, last: int | None = None) -> None:
    """Write forecast.csv, the same as forecast.parquet, and issued.json, from the panel between two steps."""
    bundle = Bundle.load(model.folder)
    manifest, horizon = bundle.manifest, bundle.manifest.problem.horizon
    frame, offsets = extend(read_steps(panel / "panel.parquet", first, last), manifest)

    known = columns(manifest.columns, "known")
    ahead = frame[known].isna().to_numpy()[offsets[:, None] + np.arange(1, horizon + 1)]  # [series, H, known]
    lacking = ahead.any(axis=(1, 2)) & (manifest.choice != manifest.without_known)
    parts = [
        bundle.forecast(frame, bundle.origins(frame, offsets[rows]), choice)
        for rows, choice in ((~lacking, manifest.choice), (lacking, manifest.without_known))
        if rows.any()
    ]
    table = pd.concat(parts, ignore_index=True).sort_values("series", kind="stable", ignore_index=True)
    short = sorted(map(str, table.loc[table.pop("baseline"), "series"].unique()))
    table.astype({"series": str, "target": str}).to_parquet(out / "forecast.parquet")
    export(out / "forecast.csv", table[FORECAST_COLUMNS])

    notes, missing = [], None
    if lacking.any():
        steps = frame["step"].to_numpy()[offsets]
        current = lacking & (steps == steps.max())
        shown = current if current.any() else lacking
        names = ", ".join(
            f'"{name_of(k)}"' for k, gap in zip(known, ahead[shown].any(axis=(0, 1)), strict=True) if gap
        )
        times = frame["time"].iloc[
            (offsets[shown, None] + np.arange(1, horizon + 1))[ahead[shown].any(axis=2)]
        ]
        problem = f"Future values of {names} are missing from {format_time(times.min())} to {format_time(times.max())}"
        problem += (
            f" for {_listed(frame['series'].iloc[offsets[shown]].astype(str).tolist())}"
            if len(offsets) > 1
            else ""
        )
        cure = "Give them in data.future, or in rows at the end of the data with the target left empty."
        missing = f"{problem}. {cure}" if current.any() else None
        text = (
            f"{problem}, so that forecast comes from {manifest.without_known.name}, which needs none. {cure}"
        )
        notes.append(Note(kind="warning", text=text))
    if short:
        which = _listed(short) if len(offsets) > 1 else "The series"
        notes.append(
            Note(
                kind="warning", text=f"{which}: too few unbroken rows for the model, so a baseline stands in."
            )
        )
    used = manifest.without_known if lacking.mean() > 0.5 else manifest.choice
    Issued(model=used.name, missing_known=missing, baseline_series=short, notes=notes).write(
        out / "issued.json"
    )


def extend(frame: pd.DataFrame, manifest: Manifest) -> tuple[pd.DataFrame, np.ndarray]:
    """Each series up to `horizon` steps past its last observed row, and the offset of that row."""
    if absent := [label for label in manifest.columns if label not in frame]:
        role, name = absent[0].split(":", 1)
        raise InputError(f'The model was trained with "{name}" in data.{role}. Put it back, or train again.')
    frame = frame[["series", "step", "time", *manifest.columns]]
    firsts, lasts = observed_ends(frame)
    if not len(lasts):
        raise InputError("No row has a value of the target, so there is nothing to forecast from.")
    horizon, starts = manifest.problem.horizon, series_starts(frame)
    lengths = lasts - firsts + 1 + horizon
    wanted = row_ranges(firsts, lasts + horizon)
    rows = np.minimum(wanted, np.repeat(starts[np.searchsorted(starts, lasts, side="right")] - 1, lengths))
    extended, added = frame.take(rows).reset_index(drop=True), wanted > rows
    extended["step"] += wanted - rows
    if added.any():
        extended.loc[added, "time"] = manifest.layout.calendar.times(extended["step"].to_numpy()[added]).array
        extended.loc[added, columns(frame.columns, "target", "past", "known")] = np.nan
    return drop_unused_categories(extended), lengths.cumsum() - horizon - 1


def _listed(series: list[str]) -> str:
    more = f" and {len(series) - 5:,} more" if len(series) > 5 else ""
    return f"series {', '.join(series[:5])}{more}"
