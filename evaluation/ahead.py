"""Forecast past each series' last observed row."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle
from nightcast.evaluation.periods import format_time
from nightcast.models.grid import observed_ends, row_ranges, series_starts
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns, list_series, name_of
from nightcast.schemas.reading import Note
from nightcast.store.tables import drop_unused_categories

CURE = "Give them in data.future, or in rows at the end of the data with the target left empty."


def forecast_ahead(
    bundle: Bundle, rows: pd.DataFrame, calendar: Calendar, user_models: Mapping[str, ModelSpec]
) -> tuple[pd.DataFrame, IssueSummary]:
    manifest = bundle.manifest
    frame, offsets = _extend(rows, manifest, calendar)
    leads = offsets[:, None] + np.arange(1, manifest.problem.horizon + 1)  # [series, H]
    gaps = frame[columns(manifest.columns, "known")].isna().to_numpy()[leads]  # [series, H, known]
    lacking = gaps.any(axis=(1, 2)) & (manifest.choice != manifest.without_known)
    parts = [
        bundle.forecast(frame, offsets[chosen], model, user_models)
        for chosen, model in ((~lacking, manifest.choice), (lacking, manifest.without_known))
        if chosen.any()
    ]
    table = pd.concat(parts, ignore_index=True).sort_values("series", kind="stable", ignore_index=True)
    short = sorted(map(str, table.loc[table.pop("baseline"), "series"].unique()))

    warnings, missing = [], None
    steps = frame["step"].to_numpy()[offsets]
    if (behind := steps < steps.max()).any():
        which = list_series(frame["series"].iloc[offsets[behind]].astype(str).tolist())
        warnings.append(f"The data stops early for {which}. Each is forecast from its own last row.")
    if lacking.any():
        current = lacking & ~behind
        problem = _describe_gaps(frame, leads, gaps, current if current.any() else lacking)
        missing = f"{problem}. {CURE}" if current.any() else None
        fallback = manifest.without_known.name
        warnings.append(f"{problem}, so that forecast comes from {fallback}, which needs none. {CURE}")
    if short:
        which = list_series(short) if len(offsets) > 1 else "The series"
        warnings.append(f"{which}: too few unbroken rows for the model, so a baseline stands in.")

    used = manifest.without_known if lacking.mean() > 0.5 else manifest.choice
    notes = [Note(kind="warning", text=text) for text in warnings]
    summary = IssueSummary(model=used.name, missing_known=missing, baseline_series=short, notes=notes)
    return table.astype({"series": str, "target": str}), summary


def _extend(frame: pd.DataFrame, manifest: Manifest, calendar: Calendar) -> tuple[pd.DataFrame, np.ndarray]:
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
    series_ends = starts[np.searchsorted(starts, lasts, side="right")] - 1
    rows = np.minimum(wanted, np.repeat(series_ends, lengths))
    extended, added = frame.take(rows).reset_index(drop=True), wanted > rows
    extended["step"] += wanted - rows
    if added.any():
        extended.loc[added, "time"] = calendar.times(extended["step"].to_numpy()[added]).array
        extended.loc[added, columns(frame.columns, "target", "past", "known")] = np.nan
    return drop_unused_categories(extended), lengths.cumsum() - horizon - 1


def _describe_gaps(frame: pd.DataFrame, leads: np.ndarray, gaps: np.ndarray, shown: np.ndarray) -> str:
    """Which known inputs the `shown` series lack, and when."""
    known = compress(columns(frame.columns, "known"), gaps[shown].any(axis=(0, 1)))
    names = ", ".join(f'"{name_of(label)}"' for label in known)
    times = frame["time"].iloc[leads[shown][gaps[shown].any(axis=2)]]
    span = f"from {format_time(times.min())} to {format_time(times.max())}"
    series = frame["series"].iloc[leads[shown, 0]].astype(str).tolist()
    whose = f" for {list_series(series)}" if len(leads) > 1 else ""
    return f"Future values of {names} are missing {span}{whose}"
