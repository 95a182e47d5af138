"""What selection settles."""

from nightcast.schemas.base import Document

# Format 1. By interval (80 for the 80% one), then [targets][leads]: its half width, in units of the spread.
IntervalFactors = dict[int, list[list[float | None]]]


class WeightedModel(Document):
    """A forecast as a weighted sum of members. A single model is one member with a weight of 1."""

    name: str
    weights: dict[str, float]
    weights_by_lead: dict[str, list[float]] | None = None  # where they differ; `weights` is then their mean
    # [targets][quantile levels][leads] what each quantile's distance from the point is multiplied by
    stretch: list[list[list[float]]] | None = None
    factors: IntervalFactors | None = None
    # What the recent average of an intermittent series is multiplied by, to give its mean.
    mean_factor: float = 1.0
    # [leads] the width of the interval of a sum of so many steps, as a share of the sum of their widths
    sum_widths: list[float] | None = None


class LevelFit(Document):
    """The same two calibrations, for the totals of one level."""

    stretch: list[list[list[float]]] | None = None
    sum_widths: list[float] | None = None


class TotalsFit(Document):
    strength: float = 0.0  # how far the series' means move toward the totals' own forecasts
    levels: dict[str, LevelFit] = {}


class Selection(Document):
    candidates: dict[str, WeightedModel]  # every model, and the ensemble
    selected: str
    without_known: str  # the best that can forecast with no future inputs
    with_known: str | None = None  # the best that uses them, where the selected one hardly does
    reason: str

    @property
    def choices(self) -> tuple[WeightedModel, WeightedModel]:
        return self.candidates[self.selected], self.candidates[self.without_known]

    @property
    def alternative(self) -> WeightedModel | None:
        return self.candidates[self.with_known] if self.with_known else None

    @property
    def members(self) -> list[str]:
        """The models that a published forecast may need."""
        return list(
            dict.fromkeys(
                name for choice in (*self.choices, self.alternative) if choice for name in choice.weights
            )
        )
