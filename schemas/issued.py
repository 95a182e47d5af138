"""What is known of a forecast besides its numbers."""

from nightcast.schemas.base import Document
from nightcast.schemas.reading import Note


class IssueSummary(Document):
    model: str  # the one that forecast most series
    missing_known: str | None  # which future inputs are lacking, for series that are up to date
    lacking_series: list[str] = []  # those that lack some, be they late or not
    baseline_series: list[str]
    delay: int | None = None  # with a deadline: the steps by which the data lags behind the issue time
    is_beyond_backtest: bool = False  # that delay takes the forecast past the models' own horizon
    notes: list[Note]
    caveat: str | None = None  # what the verdict must add: that the newest values were set aside
