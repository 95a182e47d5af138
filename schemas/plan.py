"""What the split step settles: the periods, and every model's full settings."""

from typing import Literal, Self

from nightcast.schemas.base import Document, Settings
from nightcast.schemas.models import Effort, ModelSpec
from nightcast.schemas.reading import Note
from nightcast.schemas.study import Metric, SplitSpec, Study

Cycle = Literal["day", "week", "year"]
PeriodName = Literal["train", "validation", "test"]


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
        shared = {key: getattr(study, key) for key in cls.model_fields if key != "max_gap"}
        return cls(**shared, max_gap=study.data.max_gap)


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

    @property
    def periods(self) -> dict[PeriodName, Period]:
        if self.validation is None:
            return {"train": self.train, "test": self.test}
        return {"train": self.train, "validation": self.validation, "test": self.test}
