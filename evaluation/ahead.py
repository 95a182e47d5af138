"""Forecast past the last observed row."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import BASELINE, Bundle, BundleForecast
from nightcast.evaluation.deadlines import Schedule
from nightcast.evaluation.ends import SeriesEnds
from nightcast.evaluation.members import IMPLAUSIBLE
from nightcast.evaluation.parts import split_into_parts, with_totals_parts
from nightcast.evaluation.periods import format_time
from nightcast.evaluation.stretches import forecast_in_stretches
from nightcast.evaluation.totals.ahead import Totals, add_up_series, add_up_time
from nightcast.models.grid import fill_by_season, row_ranges, series_starts
from nightcast.models.suspects import Suspects
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.layout import Layout
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.panel import columns, list_series, name_of
from nightcast.schemas.plan import IssueSettings, step_days_of
from nightcast.schemas.reading import Note
from nightcast.schemas.selection import WeightedModel
from nightcast.store.tables import drop_unused_categories

CURE = "Give them in data.future, or in rows at the end of the data with the target left empty."


@dataclass(frozen=True)
class Ahead:
    """All that is published of a forecast. A table that the study does not ask for is empty."""

    forecast: pd.DataFrame
    summary: IssueSummary
    totals: Totals
    sums: pd.DataFrame
    parts: pd.DataFrame
    with_inputs: pd.DataFrame  # by the best model that uses the known inputs, where the chosen one does not


def forecast_ahead(
    bundle: Bundle, rows: pd.DataFrame, layout: Layout, suspects: Suspects | None, settings: IssueSettings
) -> Ahead:
    manifest, calendar = bundle.manifest, layout.calendar
    ends = SeriesEnds.of(rows, step_days_of(calendar), manifest.problem.horizon)
    schedule = settings.deadline and Schedule.of(settings.deadline, calendar, ends.origin)
    first, last = schedule.leads if schedule else (1, manifest.problem.horizon)
    reach = math.ceil(last / manifest.problem.horizon) * manifest.problem.horizon
    frame, offsets = _extend(_model_columns(rows, manifest), ends, reach, calendar)
    if suspects:
        frame, rows = suspects.ignored.hide(frame), suspects.ignored.hide(rows)
    screened = suspects and suspects.screened
    # A series that is ahead of the others has fewer steps to go to a deadline.
    early = (frame["step"].to_numpy()[offsets] - ends.origin)[:, None] * bool(schedule)
    leads = offsets[:, None] + np.arange(1, reach + 1)  # [series, reach]
    is_needed = np.arange(1, reach + 1) <= last - early
    gaps = frame[columns(manifest.columns, "known")].isna().to_numpy(bool)[leads]  # [series, reach, known]
    given = _with_inputs_continued(frame, leads[gaps.any(axis=(1, 2))], manifest)
    gaps = gaps & is_needed[:, :, None] & (manifest.choice != manifest.without_known)

    def forecast_with(model: WeightedModel) -> BundleForecast:
        made = forecast_in_stretches(bundle, given, offsets, ~gaps.any(axis=2), model, screened, settings)
        shift = early.repeat(len(columns(frame.columns, "target")))
        made.origins.windows["first_lead"], made.origins.windows["last_lead"] = (
            (first - shift).clip(1),
            last - shift,
        )
        return made

    totals = add_up_series(bundle, rows, layout, forecast_with(manifest.choice), settings)
    forecast = totals.series
    sums = add_up_time(totals, manifest.choice.sum_widths, layout, settings)
    parts = with_inputs = pd.DataFrame()
    warnings, lacking, missing = ends.warnings(), gaps.any(axis=(1, 2)), None
    if settings.explains:
        parts = with_totals_parts(
            split_into_parts(bundle, given, forecast, screened, settings), totals.groups, totals.table
        )
        if manifest.with_known:
            with_inputs = forecast_with(manifest.with_known).table(settings.quantiles)
            warnings.append(_describe_unheeded_inputs(manifest, forecast.table(), with_inputs))
    if lacking.any():
        current = lacking & ~ends.is_late[~ends.has_stopped]
        problem = _describe_gaps(frame, leads, gaps, current if current.any() else lacking)
        missing = f"{problem}. {CURE}" if current.any() else None
        fallback = manifest.without_known.name
        warnings.append(f"{problem}, so those steps are forecast by {fallback}, which needs none. {CURE}")
    if unsummed := [
        period for period in settings.adding.sums if sums.empty or period not in set(sums["period"])
    ]:
        warnings.append(
            f"sums: the forecast covers no whole period of {', '.join(unsummed)}. Lengthen the horizon."
        )
    short, stand_ins = _describe_stand_ins(forecast, is_many=len(ends.names) > 1)
    summary = IssueSummary(
        model=(manifest.without_known if gaps.any(axis=2)[is_needed].mean() > 0.5 else manifest.choice).name,
        missing_known=missing,
        lacking_series=list(ends.names[~ends.has_stopped][lacking]),
        baseline_series=short,
        delay=schedule.delay if schedule else None,
        is_beyond_backtest=last > manifest.problem.horizon,
        notes=[Note(kind="warning", text=text) for text in warnings + stand_ins],
    )
    return Ahead(forecast.table(settings.quantiles), summary, totals, sums, parts, with_inputs)


def _describe_unheeded_inputs(manifest: Manifest, own: pd.DataFrame, other: pd.DataFrame) -> str:
    names = ", ".join(f'"{name_of(label)}"' for label in columns(manifest.columns, "known"))
    assert manifest.with_known
    return (
        f"The forecast of {manifest.choice.name} makes little or no use of {names}, so a what-if hardly moves it. "
        f"The best model that uses them is {manifest.with_known.name}: its forecast, in with_inputs.csv, adds up to "
        f"{other['mean'].sum():,.6g} against {own['mean'].sum():,.6g}."
    )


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


def _describe_stand_ins(forecast: BundleForecast, is_many: bool) -> tuple[list[str], list[str]]:
    """The series that only a baseline could forecast, and the warnings."""
    short = forecast.series_where(
        ((forecast.made_by == BASELINE) & forecast.origins.is_delivered).any(axis=1)
    )
    implausible = {
        name: series
        for name, member in forecast.members.items()
        if (series := forecast.series_where(member.status == IMPLAUSIBLE))
    }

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
