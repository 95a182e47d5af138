"""The settings that `tune` searches."""

import optuna

from nightcast.models.interface import lookback_of
from nightcast.schemas.models import NETWORKS, ModelSpec


class Search:
    """Proposes settings for one model. It is seeded, so a second search asks for the cached trials first."""

    def __init__(self, start: ModelSpec, longest_lookback: int, season: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._start, self._longest, self._season = start, longest_lookback, season
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=start.seed, n_startup_trials=5)
        )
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
        start = lookback_of(self._start)
        lookback = trial.suggest_int(
            "lookback", max(start // 4, 2), max(min(4 * start, self._longest), start, 2), log=True
        )
        whole_seasons = lookback // self._season * self._season
        changes: dict[str, object] = {"lookback": whole_seasons if lookback >= 2 * self._season else lookback}
        if self._start.kind in NETWORKS:
            width = 2 ** trial.suggest_int("log2 units", 4, 7)
            changes["units"] = (width,) * trial.suggest_int("layers", 1, 3)
        if self._start.kind in (*NETWORKS, "trees"):
            low, high = (0.03, 0.4) if self._start.kind == "trees" else (3e-4, 1e-2)
            changes["learning_rate"] = float(
                f"{trial.suggest_float('learning_rate', low, high, log=True):.2g}"
            )
        return self._start.model_copy(update=changes)
