"""Results as Python callers get them: they plot themselves, and show well in a notebook."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import column
from nightcast.store.registry import NightResult
from nightcast.store.results import Result, RunResult

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from nightcast.reports.notebook import NotebookFigure
    from nightcast.reports.published import Subject


class Plottable(Result):
    ROWS: ClassVar[str]  # the published file that holds the history

    def plot(self, name: object = None, *, target: str | None = None, level: str | None = None) -> "Figure":
        """The history, forecast and intervals of a series or a total.

        With no name, the grand total if there is one, and else the largest series. `level` is "series" or an
        entry of `totals`, for a name that several of them have.
        """
        from nightcast.reports.notebook import show_after_cell

        return show_after_cell(self._figure(name, target, level))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.record['study']['name']!r}: {self._headline()}>"

    def _repr_html_(self) -> str:
        from nightcast.reports.notebook import as_html

        return as_html(self, self._headline(), self._figure() if self._is_forecast() else None)

    def _headline(self) -> str:
        return self.verdict

    def _is_forecast(self) -> bool:
        return self.record["study"]["task"] == "forecast"

    def _figure(
        self, name: object = None, target: str | None = None, level: str | None = None
    ) -> "NotebookFigure":
        import pandas as pd

        from nightcast.reports.notebook import choose_subject, draw_figure
        from nightcast.reports.published import SERIES

        if not self._is_forecast():
            raise InputError(f"A classifier has no forecast to plot. Its plots are in {self.report}.")
        ahead = self.forecast.assign(level=SERIES)
        if len(self.totals):
            ahead = pd.concat([ahead, self.totals], ignore_index=True)
        subject = choose_subject(ahead, self.record["study"]["data"]["target"], name, target, level)
        past = (
            self._history_of_series(subject) if subject.level == SERIES else self._history_of_total(subject)
        )
        observed = past[past["actual"].bfill().notna()]  # later rows carry only the future's inputs
        return draw_figure(subject, observed, subject.within(ahead), self.record["plan"]["problem"]["season"])

    def _history_of_series(self, subject: "Subject") -> "pd.DataFrame":
        label = column("target", subject.target)
        rows = self._files.read_parquet(self.ROWS, columns=["series", "time", label])
        rows = rows[rows["series"] == subject.series]
        suspects = subject.within(self.suspects.assign(level=subject.level))
        return rows.assign(actual=rows[label], is_suspect=rows["time"].isin(suspects["time"]))

    def _history_of_total(self, subject: "Subject") -> "pd.DataFrame":
        return subject.within(self._files.read_parquet("details/totals_history.parquet")).assign(
            is_suspect=False
        )


@dataclass(frozen=True, repr=False)
class Run(Plottable, RunResult):
    ROWS = "history/panel.parquet"
    FILES = (*RunResult.FILES, ROWS)


@dataclass(frozen=True, repr=False)
class Night(Plottable, NightResult):
    ROWS = "state/panel.parquet"
    FILES = (*NightResult.FILES, ROWS)

    def _headline(self) -> str:
        return self.summary
