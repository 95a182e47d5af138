"""One set of defaults for all data: the season, the lookback and the models."""

import numpy as np
import pandas as pd

from nightcast.models.calendar_inputs import public_holidays
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import LOCAL, ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Cycle, PlanSettings, Problem

LONGEST_LOOKBACK = 1024
LONGEST_SEASON = 1500
# The training windows that each of `auto`'s learned models needs before it is worth a try.
WINDOWS_NEEDED = {"ridge": 24, "trees": 300, "mlp": 500, "gru": 500}
CYCLE_DAYS: dict[Cycle, float] = {"day": 1, "week": 7, "year": 365.25}


def settle_problem(
    history: pd.DataFrame, calendar: Calendar, settings: PlanSettings, horizon: int
) -> Problem:
    longest = int(_lengths(history).max())
    seasons = [season for season in calendar.seasons if season < longest]
    if calendar.unit == "row":
        seasons = [_repeats_every(history)]
    season = settings.season or (seasons[0] if seasons else 1)

    cycles: list[Cycle] = []
    if calendar.step_length is not None:
        first, last = calendar.times(np.array([history["step"].min(), history["step"].max()]))
        day = pd.Timedelta(days=1)
        # A cycle seen only once cannot be told from a trend.
        cycles = [
            c
            for c, days in CYCLE_DAYS.items()
            if 2 * calendar.step_length <= days * day <= (last - first) / 1.8
        ]
    if settings.holidays:
        if calendar.unit == "row":
            raise InputError("holidays: the table runs in row order, so it has no dates. Remove the setting.")
        public_holidays(settings.holidays, range(0))
    return Problem(
        horizon=horizon,
        season=season,
        long_season=next((other for other in seasons if other > season and other % season == 0), 0),
        cycles=tuple(cycles),
        holidays=settings.holidays,
        max_gap=settings.max_gap,
        metric=settings.metric,
        effort=settings.effort,
    )


def settle_lookback(history: pd.DataFrame, problem: Problem, given: int | None) -> int:
    if given:
        return given
    season = problem.season if problem.season <= LONGEST_SEASON else 1
    wanted = min(
        max(7 * season, 2 * problem.long_season, 5 * problem.horizon, 28), max(LONGEST_LOOKBACK, 2 * season)
    )
    lengths = _lengths(history)
    room = min(max(lengths.median() * 2 // 3, 8), lengths.max() - problem.horizon)
    lookback = max(int(min(-(-wanted // season) * season, room)), 2)
    return lookback // season * season if lookback >= 2 * season else lookback


def settle_models(
    history: pd.DataFrame,
    problem: Problem,
    lookback: int,
    settings: PlanSettings,
    has_known: bool,
    validates: bool,
) -> dict[str, ModelSpec]:
    lengths = _lengths(history)
    models = settings.models
    if models is None:
        room = (lengths - problem.horizon - min(lookback, max(problem.season, 3))).clip(lower=0)
        windows = room.sum() * len(columns(history.columns, "target"))
        kinds = [kind for kind, needed in WINDOWS_NEEDED.items() if windows >= needed]
        kinds = [kind for kind in kinds if problem.effort != "low" or kind in ("ridge", "trees")]
        models = {kind: ModelSpec.model_validate({"kind": kind}) for kind in [*kinds, "smoothing"]}
        if has_known and kinds and validates:
            models["ridge_past_only"] = ModelSpec(kind="ridge", use_known=False)
    baselines = {kind: ModelSpec(kind=kind) for kind in ("naive", "seasonal_naive") if kind not in models}
    settled = {}
    for name, spec in (models | baselines).items():
        if spec.kind in LOCAL:
            own = {"naive": 1, "seasonal_naive": 4 * problem.season}.get(spec.kind)
            length = own or spec.lookback or max(min(10 * problem.season, 2 * LONGEST_SEASON), 60)
            settled[name] = ModelSpec(kind=spec.kind, lookback=length)
            continue
        length = spec.lookback or lookback
        if lengths.max() < length + problem.horizon:
            raise InputError(
                f'Too few rows for model "{name}": a lookback of {length:,} and a horizon of '
                f"{problem.horizon:,} need {length + problem.horizon:,} training rows in a series, and the "
                f"longest has {lengths.max():,}. Lower lookback, give more rows, or shorten the validation "
                "and test periods."
            )
        if length < 2 and spec.recipe == "auto":
            raise InputError(
                f'Model "{name}" centres each window, which takes a lookback of at least 2. Raise it.'
            )
        settled[name] = spec.seeded(settings.seed).model_copy(update={"lookback": length})
    return settled


def _lengths(history: pd.DataFrame) -> pd.Series:
    return history["series"].value_counts().loc[lambda counts: counts > 0]


def _repeats_every(history: pd.DataFrame) -> int:
    """Where there is no calendar: the lag at which changes correlate most, if they clearly do."""
    target, reach = columns(history.columns, "target")[0], 400
    correlations = []
    for _, values in list(history.groupby("series", observed=True)[target])[:100]:
        changes = np.diff(values.dropna().to_numpy()[-5000:])
        if len(changes) >= 12 and changes.std() > 0:
            spectrum = np.abs(np.fft.rfft(changes - changes.mean(), 2 * len(changes) + reach)) ** 2
            lagged = np.fft.irfft(spectrum)[:reach]
            correlations.append(np.where(np.arange(reach) < len(changes) / 2, lagged / lagged[0], 0))
    if not correlations:
        return 1
    mean = np.mean(correlations, axis=0)
    peaks = [lag for lag in range(2, reach - 1) if mean[lag - 1] < mean[lag] >= mean[lag + 1]]
    best = max((mean[lag] for lag in peaks), default=0)
    clear = best > max(0.2, 3.5 / min(len(history), 5000) ** 0.5)
    return next((lag for lag in peaks if clear and mean[lag] > 0.8 * best), 1)
