"""One set of defaults for all data: the season, the lookback and the models."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
from pydantic import ValidationError

from nightcast.models.calendar_inputs import public_holidays
from nightcast.models.contract import Estimator
from nightcast.models.kinds import build_classifier, build_model
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import AUTO, BASELINES, MAJORITY, Effort, ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Cycle, PlanSettings, Problem
from nightcast.schemas.study import Study

LONGEST_LOOKBACK = 1024
LONGEST_SEASON = 1500
# The models of `auto`, and the training windows that each needs before it is worth a try.
WINDOWS_NEEDED = {"ridge": 24, "trees": 300, "mlp": 500, "gru": 500, "smoothing": 0}
CLASSIFIERS = ("logistic", "trees", "mlp")
SLOW = ("mlp", "gru")  # left out at `effort: low`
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
    wanted = max(7 * season, 2 * problem.long_season, 5 * problem.horizon, 28)
    wanted = min(wanted, max(LONGEST_LOOKBACK, 2 * season))
    lengths = _lengths(history)
    room = min(max(lengths.median() * 2 // 3, 8), lengths.max() - problem.horizon)
    lookback = max(int(min(math.ceil(wanted / season) * season, room)), 2)
    return lookback // season * season if lookback >= 2 * season else lookback


def settle_models(
    history: pd.DataFrame,
    problem: Problem,
    lookback: int,
    settings: PlanSettings,
    has_known: bool,
    validates: bool,
) -> dict[str, ModelSpec]:
    """Every model of the study, `auto` spelled out and the baselines added, each with its lookback and seed."""
    lengths = _lengths(history)
    origins = (lengths - problem.horizon - min(lookback, max(problem.season, 3))).clip(lower=0)
    windows = origins.sum() * len(columns(history.columns, "target"))
    defaults = default_models(problem.effort, windows)
    if has_known and validates and "ridge" in defaults:
        defaults["ridge_past_only"] = ModelSpec.model_validate({"kind": "ridge", "use_known": False})
    models = _spell_out_auto(settings.models, defaults)
    models |= {name: ModelSpec(kind=name) for name in BASELINES if name not in models}
    settled = {}
    for name, spec in models.items():
        try:
            settled[name] = _settle(spec, problem, lookback, settings.seed, int(lengths.max()))
        except InputError as error:
            raise InputError(f'Model "{name}": {error}') from None
    return settled


def default_models(effort: Effort, windows: float = math.inf) -> dict[str, ModelSpec]:
    kinds = [kind for kind, needed in WINDOWS_NEEDED.items() if windows >= needed]
    return {kind: ModelSpec(kind=kind) for kind in kinds if effort != "low" or kind not in SLOW}


def likely_models(study: Study) -> dict[str, ModelSpec]:
    """The models that a study trains if it has enough rows."""
    if study.task == "forecast":
        return _spell_out_auto(study.models, default_models(study.effort))
    defaults = {
        kind: ModelSpec(kind=kind) for kind in CLASSIFIERS if study.effort != "low" or kind not in SLOW
    }
    return _spell_out_auto(study.models, defaults) | {MAJORITY: ModelSpec(kind=MAJORITY)}


def likely_learners(study: Study) -> list[Estimator]:
    """Those of them that train in a worker. One whose settings are wrong is refused before it would."""
    learners: list[Estimator] = []
    for spec in likely_models(study).values():
        with suppress(InputError, ValidationError):
            model = build_model(spec) if study.task == "forecast" else build_classifier(spec)
            learners += [model] if model.learns else []
    return learners


def uses_auto(models: dict[str, ModelSpec] | None) -> bool:
    return models is None or any(spec.kind == AUTO for spec in models.values())


def _spell_out_auto(
    listed: dict[str, ModelSpec] | None, defaults: dict[str, ModelSpec]
) -> dict[str, ModelSpec]:
    """A model that is listed beside `auto` replaces the default of the same name."""
    if listed is None:
        return defaults
    models: dict[str, ModelSpec] = {}
    for name, spec in listed.items():
        if spec.kind == AUTO:
            models |= {default: each for default, each in defaults.items() if default not in models}
        else:
            models[name] = spec
    return models


def _settle(spec: ModelSpec, problem: Problem, lookback: int, seed: int, longest_series: int) -> ModelSpec:
    model = build_model(spec)
    lookback = model.choose_lookback(problem, lookback)
    if not model.learns:
        return spec.with_settings(lookback=lookback)
    if longest_series < lookback + problem.horizon:
        raise InputError(
            f"too few rows. A lookback of {lookback:,} and a horizon of {problem.horizon:,} need "
            f"{lookback + problem.horizon:,} training rows in a series, and the longest has {longest_series:,}. "
            "Lower lookback, give more rows, or shorten the validation and test periods."
        )
    return spec.with_settings(lookback=lookback, seed=seed if model.seed is None else model.seed)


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
