"""The model contract. A `Model` is settings and declarations; fitting it gives a `Forecaster`.

The pipeline asks a model what it needs, and never tests what kind it is.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np
from pydantic import BaseModel, Field

from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.base import Document, Settings
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import MAX_LOOKBACK, ScalerKind, Scaling

if TYPE_CHECKING:
    from optuna import Trial

# auto: a sample of the windows, the latest of them held out. plain: every window that is whole.
Sampling = Literal["auto", "plain"]


class Layer(BaseModel):
    name: str
    output: str
    params: int


class FitSummary(Document):
    """What the report shows of a fitted model."""

    params: int = 0
    layers: list[Layer] = []
    loss: list[float] = []  # by epoch, or by round of training
    holdout_loss: list[float] = []


@dataclass(frozen=True)
class Reads:
    """The training data that a model asks for. Models that ask alike share its preparation."""

    scaler: Scaling = "standard"  # fitted to each series, and undone on the forecasts
    unbroken_steps: int = 1  # the fewest that a window must end in
    sampling: Sampling | None = "auto"  # None: no training windows, but one at the end of each series
    # With suspect values hidden, special days taken out, and inputs held near their training range.
    cleaned: bool = True


@dataclass(frozen=True)
class Workload:
    """How much data there is at one cutoff."""

    series: int
    targets: int
    inputs: int  # past and known
    typical_length: int
    training_windows: int
    test_origins: int  # counting each series'; 0 where the study lets them be sampled


@dataclass(frozen=True)
class TrainingSet:
    """The windows of one history, which ends at a cutoff."""

    windows: Windows
    holdout: Windows  # the latest of them, to decide when to stop; empty if there are too few
    before_holdout: Windows  # those whose leads end before the holdout's begin
    new_share: float = 1.0  # of the rows, in a warm start: those that the earlier fit has not seen

    @property
    def problem(self) -> Problem:
        return self.windows.problem

    @property
    def actual(self) -> np.ndarray:
        """[windows, horizon] what followed each window; NaN where nothing was observed."""
        return self.windows.grid.after(self.windows.offsets, self.windows.targets, self.problem.horizon)

    @property
    def warm_start_fraction(self) -> float:
        """How much of a full warm start is due: all of it from 1% of new rows, and at least a quarter."""
        return min(max(100 * self.new_share, 0.25), 1.0)


class Forecaster(ABC):
    """A fitted model. There is no way to make one but to fit or load it."""

    @abstractmethod
    def forecast(self, windows: Windows) -> Forecast:
        """In the windows' own units. Where a window's point is NaN, a baseline stands in."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `Model.load` needs, without pickle."""

    def summary(self) -> FitSummary:
        return FitSummary()


@runtime_checkable
class WarmStarting(Protocol):
    """A forecaster that can go on learning. Its model says so with `can_warm_start`."""

    def warm_start(self, training: TrainingSet) -> Forecaster: ...


class Estimator(Settings):
    """What forecasting models and classifiers share. Their fields are their settings in a study file."""

    kind: str = ""
    seed: int | None = Field(default=None, ge=0, lt=2**31)

    # Modules that take seconds to import, so that a worker can start on them early.
    slow_imports: ClassVar[tuple[str, ...]] = ()
    # A large model that fills every core by itself stays in one worker, so that it is loaded once.
    is_resident: ClassVar[bool] = False

    @property
    def learns(self) -> bool:
        return True

    def fingerprint(self) -> dict[str, str]:
        """Whatever else the results depend on, such as a file's hash. Code and libraries are found by import."""
        return {}


class Model(Estimator, ABC):
    """A forecasting model. One fit serves every series and target."""

    lookback: int | None = Field(default=None, gt=0, le=MAX_LOOKBACK)
    use_known: bool = True

    @abstractmethod
    def fit(self, training: TrainingSet) -> Forecaster: ...

    @abstractmethod
    def load(self, folder: Path, problem: Problem) -> Forecaster:
        """Read what `Forecaster.save` wrote."""

    @property
    def can_warm_start(self) -> bool:
        return False

    @property
    def needs_future_inputs(self) -> bool:
        return self.use_known

    @property
    def is_screened(self) -> bool:
        """Whether suspect values are hidden from it, if it learns nothing. One that learns says so in `reads`."""
        return True

    @property
    def steps_read(self) -> int:
        assert self.lookback is not None, "the split step gives every model a lookback"
        return self.lookback

    def choose_lookback(self, problem: Problem, default: int) -> int:
        return self.lookback or default

    def reads(self, problem: Problem, study_scaler: ScalerKind) -> Reads:
        return Reads(unbroken_steps=min(self.steps_read, max(problem.season, 3)))

    def within_budget(self, problem: Problem, workload: Workload) -> dict[str, Any]:
        """Settings to change so that this much data takes no longer than the effort allows."""
        return {}

    def affordable_origins(self, problem: Problem, workload: Workload) -> int | None:
        """The most that it should forecast from in one period of a backtest, if forecasting is its main cost."""
        return None

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        """Its share of an ensemble before any evidence, where the calendar model has 1."""
        return 0.6 * workload.training_windows / (workload.training_windows + 1000)

    def prepare(self) -> None:
        """Fetch what it needs before any worker does. A `TrainingError` leaves it out of this run."""

    def keep_shared_files(self, folder: Path) -> None:
        """Store, once for all versions, the large files that a live model cannot do without."""

    def cost(self, rows: int) -> float:
        """A rough count of a fit's operations, so that the longest fits start first."""
        return 1e11

    def suggest(self, trial: "Trial") -> dict[str, Any]:
        """Settings for `tune` to try, besides the lookback."""
        return {}


class LocalModel(Model, Forecaster):
    """A model that learns nothing in advance. It works from each window alone, in the data's own units."""

    @property
    def learns(self) -> bool:
        return False

    @property
    def needs_future_inputs(self) -> bool:
        return False

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        return 0.4

    def fit(self, training: TrainingSet) -> Forecaster:
        return self

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        return self

    def save(self, folder: Path) -> None:
        """The settings, which are stored with every model, are all there is."""


class Classifier(Estimator, ABC):
    """Inputs are [rows, features] with NaN where missing. Labels count from 0."""

    @abstractmethod
    def fit(self, folder: Path, inputs: np.ndarray, labels: np.ndarray) -> FitSummary:
        """Fit, and save the result in the folder without pickle."""

    @abstractmethod
    def probabilities(self, folder: Path, inputs: np.ndarray) -> np.ndarray:
        """[rows, classes]"""

    def scaler(self, study_scaler: ScalerKind) -> ScalerKind:
        return "standard"
