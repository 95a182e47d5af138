"""Forecast past the last observed row."""

from itertools import compress

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle, BundleForecast
from nightcast.evaluation.ends import SeriesEnds
from nightcast.evaluation.members import IMPLAUSIBLE
from nightcast.evaluation.periods import format_time
from nightcast.models.grid import fill_by_season, row_ranges, series_starts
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
    ends = SeriesEnds.of(rows, step_days_of(calendar), manifest.problem.horizon)
    frame, offsets = _extend(rows, ends, manifest.problem.horizon, calendar)
    if suspects:
        frame = suspects.ignored.hide(frame)
    leads = offsets[:, None] + np.arange(1, manifest.problem.horizon + 1)  # [series, H]
    gaps = frame[columns(manifest.columns, "known")].isna().to_numpy()[leads]  # [series, H, known]
    # The chosen model forecasts each lead that has its inputs, and one that needs none forecasts the others.
    has_inputs = ~gaps.any(axis=2) | (manifest.choice == manifest.without_known)
    lacking, parts, tables = ~has_inputs.all(axis=1), [], []
    for wanted, model in ((has_inputs, manifest.choice), (~has_inputs, manifest.without_known)):
        if (chosen := wanted.any(axis=1)).any():
            given = (
                _with_inputs_continued(frame, leads[chosen & lacking], manifest)
                if wanted is has_inputs
                else frame
            )
            parts.append(
                bundle.forecast(given, offsets[chosen], model, suspects and suspects.screened, settings)
            )
            own = parts[-1].table(model.name)
            tables.append(own[wanted[own["series"].cat.codes, own["lead"] - 1]])
    table = pd.concat(tables).sort_values(["series", "target", "lead"], ignore_index=True)

    warnings, missing = ends.warnings(), None
    if lacking.any():
        current = lacking & ~ends.is_late[~ends.has_stopped]
        problem = _describe_gaps(frame, leads, gaps, current if current.any() else lacking)
        missing = f"{problem}. {CURE}" if current.any() else None
        fallback = manifest.without_known.name
        warnings.append(f"{problem}, so those steps are forecast by {fallback}, which needs none. {CURE}")
    short, stand_ins = _describe_stand_ins(parts, is_many=len(ends.names) > 1)
    used = manifest.without_known if has_inputs.mean() < 0.5 else manifest.choice
    notes = [Note(kind="warning", text=text) for text in warnings + stand_ins]
    summary = IssueSummary(
        model=used.name,
        missing_known=missing,
        lacking_series=list(ends.names[~ends.has_stopped][lacking]),
        baseline_series=short,
        notes=notes,
    )
    return table.astype({"series": str, "target": str}), summary


def _model_columns(frame: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    if absent := [label for label in manifest.columns if label not in frame]:
        role, name = absent[0].split(":", 1)
        raise InputError(f'The model was trained with "{name}" in data.{role}. Put it back, or train again.')
    return frame[["series", "step", "time", *manifest.columns]]


def _extend(
    frame: pd.DataFrame, ends: SeriesEnds, horizon: int, calendar: Calendar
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


def _with_inputs_continued(frame: pd.DataFrame, leads: np.ndarray, manifest: Manifest) -> pd.DataFrame:
    """Known inputs go on by the season in these rows, since a gap at late leads would disturb the early ones."""
    if not leads.size:
        return frame
    is_lead, continued = np.isin(np.arange(len(frame)), leads), {}
    for label in columns(manifest.columns, "known"):
        if frame[label].dtype == "category":
            filled = frame[label].groupby(frame["series"], observed=True).ffill()
        else:
            filled = fill_by_season(frame[[label]].to_numpy(), series_starts(frame), manifest.problem.season)[
                :, 0
            ]
        continued[label] = frame[label].mask(is_lead, filled)
    return frame.assign(**continued)


def _describe_stand_ins(parts: list[BundleForecast], is_many: bool) -> tuple[list[str], list[str]]:
    """The series that only a baseline could forecast, and the warnings."""
    short: set[str] = set()
    implausible: dict[str, set[str]] = {}
    for part in parts:
        short |= part.series_where(part.is_baseline)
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
