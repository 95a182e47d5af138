"""The settings that `tune` searches."""

import optuna

from nightcast.models.kinds import build_model
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Stage


class Search:
    """Proposes settings for one model. It is seeded, so a second search asks for the cached trials first."""

    def __init__(self, start: ModelSpec, longest_lookback: int, season: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._start, self._longest, self._season = start, longest_lookback, season
        self._model = build_model(start)
        sampler = optuna.samplers.TPESampler(seed=self._model.seed, n_startup_trials=5)
        self._study = optuna.create_study(sampler=sampler)
        self._open: list[tuple[optuna.Trial | None, ModelSpec]] = []
        self.trials: list[tuple[ModelSpec, float | None]] = []

    def ask(self) -> ModelSpec:
        """The study's own settings come first, so that the best found is never worse."""
        trial = self._study.ask() if self.trials or self._open else None
        self._open.append((trial, self._propose(trial) if trial else self._start))
        return self._open[-1][1]

    def tell(self, score: float | None) -> None:
        """The validation score of the oldest open proposal; None if it failed."""
        trial, spec = self._open.pop(0)
        self.trials.append((spec, score))
        if trial:
            self._study.tell(trial, score, state=optuna.trial.TrialState.FAIL if score is None else None)

    @property
    def best(self) -> tuple[ModelSpec, float | None]:
        return min(self.trials, key=lambda trial: float("inf") if trial[1] is None else trial[1])

    def _propose(self, trial: optuna.Trial) -> ModelSpec:
        start = self._model.steps_read
        shortest, longest = max(start // 4, 2), max(min(4 * start, self._longest), start, 2)
        lookback = trial.suggest_int("lookback", shortest, longest, log=True)
        if lookback >= 2 * self._season:
            lookback -= lookback % self._season
        return self._start.with_settings(**{"lookback": lookback} | self._model.suggest(trial))


def start_searches(stage: Stage, longest_series: int) -> dict[str, Search]:
    longest_lookback = int(longest_series - stage.problem.horizon) // 2
    learners = {name: spec for name, spec in stage.models.items() if _is_tunable(spec, stage)}
    if not learners:
        raise InputError("None of this study's models has settings to tune. Add ridge, trees or a network.")
    return {name: Search(spec, longest_lookback, stage.problem.season) for name, spec in learners.items()}


def next_round(searches: dict[str, Search], most_trials: int) -> dict[str, Search]:
    """The search of each trial that is to run now, by the trial's name.

    A round has a fixed size, so that the proposals do not depend on the number of workers.
    """
    trials_each = 2 if len(searches) == 1 else 1
    return {
        f"{name}#{number}": search
        for name, search in searches.items()
        for number in range(len(search.trials), min(len(search.trials) + trials_each, most_trials))
    }


def _is_tunable(spec: ModelSpec, stage: Stage) -> bool:
    """Only a model that trains on windows has a lookback worth searching."""
    model = build_model(spec)
    return model.learns and model.reads(stage.problem, "none").sampling is not None
