"""Forecast past the last observed row."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle, BundleForecast
from nightcast.evaluation.members import IMPLAUSIBLE
from nightcast.evaluation.periods import format_time
from nightcast.models.grid import observed_ends, row_ranges, series_starts
from nightcast.models.suspects import Suspects
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.panel import columns, list_series, name_of
from nightcast.schemas.plan import IssueSettings, step_days_of
from nightcast.schemas.reading import Note
from nightcast.store.tables import drop_unused_categories

CURE = "Give them in data.future, or in rows at the end of the data with the target left empty."


def forecast_ahead(
    bundle: Bundle, rows: pd.DataFrame, calendar: Calendar, suspects: Suspects | None, settings: IssueSettings
) -> tuple[pd.DataFrame, IssueSummary]:
    manifest = bundle.manifest
    rows = _model_columns(rows, manifest)
    ends = _Ends.of(rows, step_days_of(calendar), manifest.problem.horizon)
    frame, offsets = _extend(rows, ends, manifest.problem.horizon, calendar)
    if suspects:
        frame = suspects.ignored.hide(frame)
    leads = offsets[:, None] + np.arange(1, manifest.problem.horizon + 1)  # [series, H]
    gaps = frame[columns(manifest.columns, "known")].isna().to_numpy()[leads]  # [series, H, known]
    lacking = gaps.any(axis=(1, 2)) & (manifest.choice != manifest.without_known)
    parts = [
        bundle.forecast(frame, offsets[chosen], model, suspects and suspects.screened, settings)
        for chosen, model in ((~lacking, manifest.choice), (lacking, manifest.without_known))
        if chosen.any()
    ]
    table = pd.concat([part.table for part in parts], ignore_index=True).sort_values(
        "series", kind="stable", ignore_index=True
    )

    warnings, missing = ends.warnings(), None
    if lacking.any():
        current = lacking & ~ends.is_late[~ends.has_stopped]
        problem = _describe_gaps(frame, leads, gaps, current if current.any() else lacking)
        missing = f"{problem}. {CURE}" if current.any() else None
        fallback = manifest.without_known.name
        warnings.append(f"{problem}, so that forecast comes from {fallback}, which needs none. {CURE}")
    short, stand_ins = _describe_stand_ins(parts, is_many=len(ends.names) > 1)
    used = manifest.without_known if lacking.mean() > 0.5 else manifest.choice
    notes = [Note(kind="warning", text=text) for text in warnings + stand_ins]
    summary = IssueSummary(model=used.name, missing_known=missing, baseline_series=short, notes=notes)
    return table.astype({"series": str, "target": str}), summary


@dataclass(frozen=True)
class _Ends:
    """Where each series' observed rows begin and end, and the step that it is forecast from."""

    names: np.ndarray
    firsts: np.ndarray  # rows
    lasts: np.ndarray
    steps_late: np.ndarray
    has_stopped: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, step_days: float | None, horizon: int) -> Self:
        firsts, lasts = observed_ends(frame)
        if not len(lasts):
            raise InputError("No row has a value of the target, so there is nothing to forecast from.")
        patience = horizon if step_days is None else max(round((7 if step_days < 1 else 14) / step_days), 3)
        steps = frame["step"].to_numpy()[lasts]
        # One series' lone row, long after its others, is more likely misdated than the present.
        observed = np.flatnonzero(frame[columns(frame.columns, "target")].notna().any(axis=1))
        is_lone = lasts - observed[np.maximum(np.searchsorted(observed, lasts) - 1, 0)] > patience
        is_lone &= (steps[:, None] == steps[is_lone]).sum(axis=0).max(initial=0) < 2
        steps_late = np.maximum(steps[~is_lone].max(initial=steps.min()) - steps, 0)
        return cls(
            frame["series"].iloc[lasts].astype(str).to_numpy(),
            firsts,
            lasts,
            steps_late,
            steps_late > patience,
        )

    @property
    def is_late(self) -> np.ndarray:
        return (self.steps_late > 0) & ~self.has_stopped

    def warnings(self) -> list[str]:
        found = []
        if self.is_late.any():
            which = list_series(list(self.names[self.is_late]))
            found.append(f"The newest rows are missing for {which}. Each is forecast across that gap.")
        if self.has_stopped.any():
            found.append(
                f"The data stopped long ago for {list_series(list(self.names[self.has_stopped]))}: no forecast is made."
            )
        return found


def _model_columns(frame: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    if absent := [label for label in manifest.columns if label not in frame]:
        role, name = absent[0].split(":", 1)
        raise InputError(f'The model was trained with "{name}" in data.{role}. Put it back, or train again.')
    return frame[["series", "step", "time", *manifest.columns]]


def _extend(
    frame: pd.DataFrame, ends: _Ends, horizon: int, calendar: Calendar
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each series that goes on, up to `horizon` steps past its origin; and the offset of that origin."""
    goes_on, starts = ~ends.has_stopped, series_starts(frame)
    firsts, lasts, origins = (
        ends.firsts[goes_on],
        ends.lasts[goes_on],
        (ends.lasts + ends.steps_late)[goes_on],
    )
    lengths = origins - firsts + 1 + horizon
    wanted = row_ranges(firsts, origins + horizon)
    series_ends = starts[np.searchsorted(starts, lasts, side="right")] - 1
    rows = np.minimum(wanted, np.repeat(series_ends, lengths))
    extended, added = frame.take(rows).reset_index(drop=True), wanted > rows
    extended["step"] += wanted - rows
    if added.any():
        extended.loc[added, "time"] = calendar.times(extended["step"].to_numpy()[added]).array
        extended.loc[added, columns(frame.columns, "target", "past", "known")] = np.nan
    return drop_unused_categories(extended), lengths.cumsum() - horizon - 1


def _describe_stand_ins(parts: list[BundleForecast], is_many: bool) -> tuple[list[str], list[str]]:
    """The series that only a baseline could forecast, and the warnings."""
    short: set[str] = set()
    implausible: dict[str, set[str]] = {}
    for part in parts:
        short |= part.series_where(np.all([member.stood_in for member in part.members.values()], axis=0))
        for name, member in part.members.items():
            if series := part.series_where(member.status == IMPLAUSIBLE):
                implausible.setdefault(name, set()).update(series)

    def which(series: set[str]) -> str:
        return list_series(sorted(series)) if is_many else "the series"

    warnings = [
        f"The forecast of {name} lay far outside the history of {which(series)}, so it is left out there."
        for name, series in implausible.items()
    ]
    if too_short := short.difference(*implausible.values()):
        warnings.append(
            f"The model has too few rows of {which(too_short)} to go on, so a baseline stands in."
        )
    return sorted(short), warnings


def _describe_gaps(frame: pd.DataFrame, leads: np.ndarray, gaps: np.ndarray, shown: np.ndarray) -> str:
    """Which known inputs the `shown` series lack, and when."""
    known = compress(columns(frame.columns, "known"), gaps[shown].any(axis=(0, 1)))
    names = ", ".join(f'"{name_of(label)}"' for label in known)
    times = frame["time"].iloc[leads[shown][gaps[shown].any(axis=2)]]
    span = f"from {format_time(times.min())} to {format_time(times.max())}"
    series = frame["series"].iloc[leads[shown, 0]].astype(str).tolist()
    whose = f" for {list_series(series)}" if len(leads) > 1 else ""
    return f"Future values of {names} are missing {span}{whose}"
