"""One set of defaults for all data: the season, the lookback and the models."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
from pydantic import ValidationError

from nightcast.models.calendar.days import YEAR, public_holidays
from nightcast.models.contract import Estimator, Workload
from nightcast.models.kinds import build_classifier, build_model
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError, TrainingError
from nightcast.schemas.models import AUTO, BASELINES, MAJORITY, STANDBY, Effort, ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import INPUTS_VERSION, Cycle, PlanSettings, Problem, Stage, step_days_of
from nightcast.schemas.study import Study

LONGEST_LOOKBACK = 1024
LONGEST_SEASON = 1500
# The models of `auto`, and the training windows that each needs before it is worth a try.
WINDOWS_NEEDED = {"pretrained": 0, "calendar": 0, "ridge": 24, "trees": 300}
CLASSIFIERS = ("logistic", "trees", "mlp")
SLOW = ("mlp", "pretrained")  # left out at `effort: low`
CYCLE_DAYS: dict[Cycle, float] = {"day": 1, "week": 7, "year": YEAR}


def settle_stage(
    history: pd.DataFrame,
    calendar: Calendar,
    settings: PlanSettings,
    horizon: int,
    labels: list[str],
    test_origins: int,
) -> tuple[Stage, int | None]:
    """From the observed rows up to one cutoff. Also gives the most origins that its models can afford."""
    problem = settle_problem(history, calendar, settings, horizon)
    lookback, lengths = settle_lookback(history, problem, settings.lookback), _lengths(history)
    origins = (lengths - horizon - min(lookback, max(problem.season, 3))).clip(lower=0)
    targets, inputs = len(columns(labels, "target")), len(columns(labels, "past", "known"))
    workload = Workload(
        len(lengths), targets, inputs, int(lengths.median()), int(origins.sum()) * targets, test_origins
    )

    defaults = default_models(problem.effort, workload.training_windows)
    if columns(labels, "known"):
        defaults |= {
            name: ModelSpec.model_validate({"kind": kind, "use_known": False})
            for name, kind in STANDBY.items()
            if kind in defaults
        }
    listed = _spell_out_auto(settings.models, defaults)
    listed |= {name: ModelSpec(kind=name) for name in BASELINES if name not in listed}
    specs = {}
    for name in (name for name in listed if name not in settings.unavailable):
        try:
            specs[name] = _settle(
                listed[name], problem, workload, lookback, settings.seed, int(lengths.max())
            )
        except InputError as error:
            raise InputError(f'Model "{name}": {error}') from None
    models = {name: build_model(spec) for name, spec in specs.items()}
    priors = {name: float(f"{model.prior_weight(problem, workload):.1g}") for name, model in models.items()}
    limits = [
        most for model in models.values() if (most := model.affordable_origins(problem, workload)) is not None
    ]
    return Stage(problem=problem, lookback=lookback, models=specs, priors=priors), min(limits, default=None)


def settle_problem(
    history: pd.DataFrame, calendar: Calendar, settings: PlanSettings, horizon: int
) -> Problem:
    longest = int(_lengths(history).max())
    seasons = [season for season in calendar.seasons if season <= longest]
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
    for key in ("holidays", "events"):
        if getattr(settings, key) and calendar.unit == "row":
            raise InputError(f"{key}: the table runs in row order, so it has no dates. Remove the setting.")
    if settings.holidays:
        public_holidays(settings.holidays, range(0))
    return Problem(
        horizon=horizon,
        season=season,
        long_season=next((other for other in seasons if other > season and other % season == 0), 0),
        cycles=tuple(cycles),
        step_days=step_days_of(calendar),
        holidays=settings.holidays,
        events=settings.events,
        bounds=settings.bounds,
        inputs_version=INPUTS_VERSION,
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


def unavailable_models(study: Study) -> dict[str, str]:
    """Those that cannot run on this machine today, and why."""
    found = {}
    for name, spec in likely_models(study).items():
        try:
            build_model(spec).prepare()
        except TrainingError as error:
            found[name] = str(error)
    return found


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


def _settle(
    spec: ModelSpec, problem: Problem, workload: Workload, lookback: int, seed: int, longest_series: int
) -> ModelSpec:
    model = build_model(spec)
    lookback = model.choose_lookback(problem, lookback)
    spec = spec.with_settings(**{"lookback": lookback} | model.within_budget(problem, workload))
    if not model.learns:
        return spec
    model = build_model(spec)
    if model.reads(problem, "none").sampling and longest_series < lookback + problem.horizon:
        raise InputError(
            f"too few rows. A lookback of {lookback:,} and a horizon of {problem.horizon:,} need "
            f"{lookback + problem.horizon:,} training rows in a series, and the longest has {longest_series:,}. "
            "Lower lookback, give more rows, or shorten the validation and test periods."
        )
    return spec.with_settings(seed=seed if model.seed is None else model.seed)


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
