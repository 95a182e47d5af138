"""What the split step settles: the periods, and every model's full settings."""

from typing import Any, Literal, Self

from nightcast.schemas.base import Document, Settings
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.deadline import Deadline
from nightcast.schemas.models import Effort, ModelSpec
from nightcast.schemas.reading import Note
from nightcast.schemas.study import Metric, SplitSpec, Study
from nightcast.schemas.ticks import DAY

Cycle = Literal["day", "week", "year"]
PeriodName = Literal["train", "validation", "test"]
Events = dict[str, tuple[str, ...]]
Bounds = dict[str, tuple[float | None, float | None]]  # by target
Widening = dict[str, list[float]]  # by target, then lead: what issued forecasts have taught of the intervals

# How a model's inputs are made. A stored model records it, so that better inputs never change its forecasts.
# 2: screened values, gaps filled by the season, special days, and holidays counted by the days in a step.
INPUTS_VERSION = 2


class ScreenSettings(Settings):
    """The part of a study that the screen step reads."""

    screen: bool = True
    ignore: dict[str, tuple[str, ...]] | tuple[str, ...] = ()
    season: int | None = None
    holidays: str | None = None
    events: Events = {}
    start: str | None = None
    held_out: dict[str, tuple[str, ...]] = {}  # ignored too, by series

    @classmethod
    def of(cls, study: Study) -> Self:
        shared = {key: getattr(study, key) for key in ("season", "holidays", "events")}
        return cls(**shared, screen=study.data.screen, ignore=study.data.ignore, start=study.split.start)


class PlanSettings(Settings):
    """The part of a study that the split step reads."""

    split: SplitSpec = SplitSpec()
    horizon: int | str = 1
    lookback: int | None = None
    season: int | None = None
    holidays: str | None = None
    events: Events = {}
    metric: Metric = "mase"
    effort: Effort = "medium"
    seed: int = 0
    refit: bool = True
    models: dict[str, ModelSpec] | None = None
    ensemble: bool | None = None
    max_gap: int = 6
    bounds: Bounds = {}
    deadline: Deadline | None = None
    adds_up: bool = False  # totals are scored, which takes every series at each origin
    unavailable: dict[str, str] = {}  # the models that cannot run on this machine today, and why

    @classmethod
    def of(
        cls, study: Study, unavailable: dict[str, str] | None = None, deadline: Deadline | None = None
    ) -> Self:
        shared = {key: getattr(study, key) for key in cls.model_fields if key in Study.model_fields}
        return cls(
            **shared,
            max_gap=study.data.max_gap,
            bounds=study.data.target_bounds,
            deadline=deadline,
            adds_up=bool(study.totals),
            unavailable=unavailable or {},
        )


class TotalsSettings(Settings):
    """The part of a study that adding up reads."""

    totals: tuple[tuple[str, ...], ...] = ()
    sums: tuple[str, ...] = ()
    screen: ScreenSettings = ScreenSettings()

    @classmethod
    def of(cls, study: Study) -> Self:
        screen = ScreenSettings.of(study) if study.totals else ScreenSettings()
        return cls(
            totals=tuple(dict.fromkeys(study.totals)), sums=tuple(dict.fromkeys(study.sums)), screen=screen
        )


class IssueSettings(Settings):
    """The part of a study that forecasting with a stored model reads."""

    split: SplitSpec = SplitSpec()
    bounds: Bounds = {}
    user_models: dict[str, ModelSpec] = {}
    widening: Widening = {}
    quantiles: tuple[float, ...] = ()
    adding: TotalsSettings = TotalsSettings()
    deadline: Deadline | None = None
    explains: bool = False  # whether to split the forecast into its parts

    @classmethod
    def of(cls, study: Study, widening: Widening | None = None, deadline: Deadline | None = None) -> Self:
        return cls(
            split=SplitSpec(start=study.split.start, end=study.split.end),
            bounds=study.data.target_bounds,
            user_models=study.user_models,
            widening=widening or {},
            quantiles=study.quantiles,
            adding=TotalsSettings.of(study),
            deadline=deadline,
            explains=True,
        )


class Problem(Settings):
    """What every model of a study is asked to do."""

    horizon: int
    season: int  # 1 where there is none
    long_season: int = 0  # a second, longer cycle, such as the week in hourly data
    cycles: tuple[Cycle, ...] = ()  # the calendar inputs that the history is long enough to learn
    step_days: float | None = None  # None in row order
    holidays: str | None = None
    events: Events = {}
    bounds: Bounds = {}
    max_gap: int = 6
    metric: Metric = "mase"
    effort: Effort = "medium"
    inputs_version: int = 1


class Period(Settings):
    """The steps from `first` to `last`, both included."""

    first: int
    last: int

    @property
    def steps(self) -> int:
        return self.last - self.first + 1


class Stage(Settings):
    """What is settled from the rows up to one cutoff."""

    problem: Problem
    lookback: int
    models: dict[str, ModelSpec]
    priors: dict[str, float]  # each model's weight in the ensemble, before any evidence


class OriginRule(Settings):
    """Which origins a period is forecast from."""

    period: Period
    stride: int | None = None  # None: spread evenly
    most: int | None = None  # origins, counting each series'
    is_rolling: bool = False  # a horizon may reach past the period's end, and is scored as far as that
    has_every_series: bool = False  # a sample takes fewer steps, and not fewer series
    # With a deadline: the steps of the issue times' origins, each with the first and last lead that it delivers.
    deliveries: dict[int, tuple[int, int]] | None = None


class Plan(Document):
    train: Period
    validation: Period | None
    test: Period
    stages: dict[PeriodName, Stage]  # by the period at whose end it is cut off
    origins: dict[PeriodName, OriginRule]
    end: int | None  # the last step that `split.end` lets through
    times: dict[str, tuple[str, str]]  # each period's first and last time
    rows: dict[str, int]  # each period's observed rows
    ensemble: bool
    notes: list[Note]

    @property
    def periods(self) -> dict[PeriodName, Period]:
        return {name: rule.period for name, rule in self.origins.items()}

    @property
    def tested(self) -> Stage:
        """The stage that forecasts the test period."""
        return self.stages["validation" if self.validation else "train"]

    @property
    def final(self) -> Stage:
        return self.stages["test"]

    def as_published(self) -> dict[str, object]:
        """For run.json, with the last stage's settings at the top."""
        left_out: dict[str, Any] = {"notes": True, "stages": True, "origins": {"__all__": {"deliveries"}}}
        return self.final.model_dump(mode="json") | self.model_dump(mode="json", exclude=left_out)


def step_days_of(calendar: Calendar) -> float | None:
    return None if calendar.unit == "row" else calendar.nominal_ticks / DAY
