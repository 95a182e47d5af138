"""What selection settles."""

from nightcast.schemas.base import Document


class Choice(Document):
    """A forecast as a weighted sum of models, with the factors of its intervals by level, target and lead."""

    name: str
    weights: dict[str, float]
    factors: dict[int, list[list[float | None]]] | None = None


class Selection(Document):
    choices: dict[str, Choice]  # every model, and the ensemble
    selected: str
    without_known: str  # the best that can forecast with no future inputs
    reason: str

    @property
    def members(self) -> list[str]:
        """The models that a published forecast may need."""
        return list(self.choices[self.selected].weights | self.choices[self.without_known].weights)
