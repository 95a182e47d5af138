"""Any scikit-learn regressor, on a table with a row for each window and lead.

It learns the move from the window's last value, in units of the window's usual change.
"""

import inspect
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from nightcast.models.adapters.importing import importable
from nightcast.models.adapters.wrapper import Wrapper
from nightcast.models.contract import Forecaster, TrainingSet
from nightcast.models.effort import BUDGETS
from nightcast.models.features import Features, sample_pairs
from nightcast.models.filled_windows import FilledWindows, forecast_filled
from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.errors import InputError, cause_of
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

FILE = "regressor.skops"
# Forests and kernel methods are many times slower than LightGBM, so they get this share of its rows.
ROW_SHARE = 0.1
RECENT_STEPS, SEASONS_BACK = 12, 3
# Containers that fitted estimators keep, and that skops does not trust by itself.
HARMLESS_TYPES = {"collections.OrderedDict", "collections.defaultdict", "functools.partial", "numpy.dtype"}


class ScikitLearn(Wrapper):
    """Wraps a regressor, its class, or a function that returns one."""

    @classmethod
    def of(cls, wrapped: Any, spec: ModelSpec) -> Self:
        from sklearn.base import is_classifier

        model = super().of(wrapped, spec)
        try:
            regressor = model.unfitted()
        except Exception as error:
            raise InputError(
                f'"{spec.kind}" could not be made with these settings ({cause_of(error)}).'
            ) from error
        if not hasattr(regressor, "predict") or is_classifier(regressor):
            raise InputError(f'"{spec.kind}" is not a regressor.')
        return model

    def own_parameters(self) -> set[str] | None:
        return super().own_parameters() if self._is_factory else set(self._wrapped.get_params())

    def unfitted(self) -> Any:
        from sklearn.base import clone

        if self._is_factory:
            regressor = clone(self._wrapped(**self.own_settings))
        else:
            regressor = clone(self._wrapped).set_params(**self.own_settings)
        parameters = regressor.get_params()
        unseeded = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
        return regressor.set_params(**dict.fromkeys(unseeded, self.seed))

    def fit(self, training: TrainingSet) -> Forecaster:
        most = int(ROW_SHARE * BUDGETS[training.problem.effort].tree_rows)
        features, window, lead = sample_pairs(training.windows, self, None, most)
        regressor = self.unfitted().fit(_table(features, window, lead), features.corrections[window, lead])
        return FittedRegressor(self, regressor)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        """Only types from scikit-learn, and from the packages that the study's own regressor is made of."""
        import skops.io

        unfitted = self.unfitted()
        own_types = skops.io.get_untrusted_types(data=skops.io.dumps(unfitted))
        packages = {"sklearn", *(name.partition(".")[0] for name in own_types)} - {
            "builtins",
            "numpy",
            "pandas",
        }
        found = skops.io.get_untrusted_types(file=folder / FILE)
        allowed = {*own_types, *HARMLESS_TYPES}
        if foreign := [
            name for name in found if name not in allowed and name.partition(".")[0] not in packages
        ]:
            raise InputError(
                f'The stored model holds a {foreign[0]}, which "{self.kind}" does not use. Train it anew.'
            )
        with importable(unfitted, found):
            return FittedRegressor(self, skops.io.load(folder / FILE, trusted=found))

    @property
    def _is_factory(self) -> bool:
        return inspect.isclass(self._wrapped) or inspect.isfunction(self._wrapped)


@dataclass
class FittedRegressor(Forecaster):
    model: ScikitLearn
    regressor: Any

    def save(self, folder: Path) -> None:
        import skops.io

        skops.io.dump(self.regressor, folder / FILE, compression=zipfile.ZIP_DEFLATED, compresslevel=1)

    def forecast(self, windows: Windows) -> Forecast:
        return forecast_filled(windows, self.model, self._predict)

    def _predict(self, windows: FilledWindows) -> np.ndarray:
        features = Features.of(windows, None)
        return features.corrected(np.asarray(self.regressor.predict(_table(features, *features.every_pair))))


def _table(features: Features, window: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """The trees' columns, which are squashed, and for linear models the main lags as they are."""
    windows = features.windows
    moves, season = (windows.history - windows.last) / windows.scale, windows.season
    seasons_back = np.arange(1, min(SEASONS_BACK, windows.lookback // season) + 1)
    in_phase = windows.lookback - season * seasons_back + lead[:, None] % season
    lags = [moves[window, -RECENT_STEPS:], moves[window[:, None], in_phase]]
    return np.concatenate([features.table(window, lead), *lags], axis=1, dtype=float)
