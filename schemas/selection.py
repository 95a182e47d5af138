"""What selection settles."""

from nightcast.schemas.base import Document

# By interval (80 for the 80% one), then [targets][leads]: its half width, in units of a window's own width.
IntervalFactors = dict[int, list[list[float | None]]]


class WeightedModel(Document):
    """A forecast as a weighted sum of members. A single model is one member with a weight of 1."""

    name: str
    weights: dict[str, float]
    factors: IntervalFactors | None = None


class Selection(Document):
    candidates: dict[str, WeightedModel]  # every model, and the ensemble
    selected: str
    without_known: str  # the best that can forecast with no future inputs
    reason: str

    @property
    def members(self) -> list[str]:
        """The models that a published forecast may need."""
        return list(self.candidates[self.selected].weights | self.candidates[self.without_known].weights)
