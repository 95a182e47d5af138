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


class Selection(Document):
    candidates: dict[str, WeightedModel]  # every model, and the ensemble
    selected: str
    without_known: str  # the best that can forecast with no future inputs
    reason: str

    @property
    def choices(self) -> tuple[WeightedModel, WeightedModel]:
        return self.candidates[self.selected], self.candidates[self.without_known]

    @property
    def members(self) -> list[str]:
        """The models that a published forecast may need."""
        return list(dict.fromkeys(name for choice in self.choices for name in choice.weights))
