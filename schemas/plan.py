"""What the split step settles: the periods, and every model's full settings."""

from typing import Literal, Self

from nightcast.schemas.base import Document, Settings
from nightcast.schemas.models import LOCAL, Effort, ModelSpec
from nightcast.schemas.reading import Note
from nightcast.schemas.study import Metric, ScalerKind, SplitSpec, Study

Cycle = Literal["day", "week", "year"]


class PlanSettings(Settings):
    """The part of a study that the split step reads."""

    split: SplitSpec = SplitSpec()
    horizon: int | str = 1
    lookback: int | None = None
    season: int | None = None
    holidays: str | None = None
    metric: Metric = "mase"
    effort: Effort = "medium"
    seed: int = 0
    models: dict[str, ModelSpec] | None = None
    ensemble: bool | None = None
    max_gap: int = 6

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            **{key: getattr(study.data if key == "max_gap" else study, key) for key in cls.model_fields}
        )


class Problem(Settings):
    """What every model of a study is asked to do."""

    horizon: int
    season: int  # 1 where there is none
    long_season: int = 0  # a second, longer cycle, such as the week in hourly data
    cycles: tuple[Cycle, ...] = ()  # the calendar inputs that the history is long enough to learn
    holidays: str | None = None
    max_gap: int = 6
    metric: Metric = "mase"
    effort: Effort = "medium"


class Period(Settings):
    """The steps from `first` to `last`, both included."""

    first: int
    last: int

    @property
    def steps(self) -> int:
        return self.last - self.first + 1


class Plan(Document):
    problem: Problem
    lookback: int
    stride: int
    train: Period
    validation: Period | None
    test: Period
    end: int | None  # the last step that `split.end` lets through
    times: dict[str, tuple[str, str]]  # each period's first and last time
    rows: dict[str, int]  # each period's observed rows
    models: dict[str, ModelSpec]
    ensemble: bool
    notes: list[Note]


def scaler_for(spec: ModelSpec, chosen: ScalerKind) -> ScalerKind:
    """The study's scaler serves plain networks. The rest centre each window, for which they need z-scores."""
    if spec.kind in LOCAL:
        return "none"
    return chosen if spec.recipe == "plain" else "standard"
