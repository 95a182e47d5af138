"""Forecast the totals in their own right, with the models that fit in a moment and so need not be stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.models.calendar.special_days import find_special_days
from nightcast.models.contract import Workload
from nightcast.models.fitting import fit_predictor
from nightcast.models.forecast import Forecast
from nightcast.models.kinds import build_model
from nightcast.models.scaler import Scaler
from nightcast.models.screening.screen import screen_panel
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import INPUTS_VERSION, Problem, ScreenSettings, step_days_of
from nightcast.schemas.selection import WeightedModel

# A large model spends on the totals as if there were so many times more of them, and skips them past this many.
COST_FACTOR, MOST_WINDOWS = 12, 1500


@dataclass(frozen=True)
class OwnForecast:
    origins: Origins
    forecast: Forecast
    scaler: Scaler

    @classmethod
    def make(
        cls,
        totals: pd.DataFrame,
        steps: np.ndarray,
        problem: Problem,
        calendar: Calendar,
        screening: ScreenSettings,
        large_models: Mapping[Path, ModelSpec],
    ) -> Self:
        """From these steps, having learned up to the first. `large_models` are the study's, by their folder."""
        changes = {"bounds": {}, "inputs_version": INPUTS_VERSION, "step_days": step_days_of(calendar)}
        problem, cutoff = problem.model_copy(update=changes), int(steps.min())
        offsets = np.flatnonzero(totals["step"].isin(steps))
        suspects = screen_panel(totals, calendar, screening, np.zeros(len(totals), bool))
        history = suspects.hidden_at(cutoff).hide(totals[totals["step"] <= cutoff].reset_index(drop=True))
        days = find_special_days(history, problem)
        history = days.remove(history) if days else history
        scaler = replace(Scaler.fit(history, "inputs", is_cleaned=True), special_days=days)
        origins = Origins.at(totals, offsets, problem, 3 * problem.season)

        targets, inputs = (len(columns(totals.columns, role)) for role in ("target", "known"))
        workload = Workload(
            COST_FACTOR * len(offsets), targets, inputs, len(history) // len(scaler.series), 0, 0
        )
        specs: dict[Path | None, ModelSpec] = {None: ModelSpec(kind="calendar")}
        if len(origins.windows) <= MOST_WINDOWS:
            specs.update(large_models.items())
        members, weights = {}, {}
        for folder, spec in specs.items():
            model = build_model(spec.with_settings(lookback=None))
            settings = {"lookback": model.choose_lookback(problem, 0)} | model.within_budget(
                problem, workload
            )
            predictor = fit_predictor(
                spec.with_settings(**settings), problem, scaler.transform(history), scaler, None, None
            )
            if folder:  # from where it finds the files that a live model keeps
                predictor = replace(predictor, forecaster=predictor.model.load(folder, problem))
            members[spec.kind] = MemberForecast.make(predictor, totals, origins, suspects, len(steps) > 1)
            weights[spec.kind] = model.prior_weight(problem, workload)
        origins.windows["size"] = 1.0
        return cls(origins, combine(members, WeightedModel(name="own", weights=weights)), scaler)
