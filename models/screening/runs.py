"""Follow each outlier until the series comes back, and say for which origins its values are set aside.

A run of outliers is hidden while it is short. If it lasts, it is a new level. If it ends, it was a one-off,
unless the same happened on the same date before, or happens on it later.
"""

from dataclasses import dataclass, field

import numpy as np

from nightcast.models.calendar.days import YEAR
from nightcast.models.screening.departures import expectation
from nightcast.models.screening.outliers import LOW, OUTLIER, Outlier
from nightcast.models.screening.recurrence import Recurrences, Span
from nightcast.models.suspects import NEVER

# A run that is over within this many times the patience was a passing one after all.
LONGEST_RUN = 4
RECENT_STEPS = 400
# In logarithms: no walk moves fivefold in a step, and a period that is 40% down may well be unfinished.
ABSURD_JUMP, UNFINISHED = np.log(5), np.log(0.6)


@dataclass
class Run:
    first: int  # positions in the line
    end: int
    expected: np.ndarray  # as logarithms
    size: float
    reason: str
    hidden: list[tuple[int, int]] = field(default_factory=list)  # for the origins from one up to the other

    def keep_from(self, origin: int) -> None:
        self.hidden = [(start, min(end, origin)) for start, end in self.hidden if start < origin]


@dataclass
class Line:
    """One target of one series. Arrays are [steps]."""

    values: np.ndarray
    logs: np.ndarray
    days: np.ndarray | None
    known: np.ndarray  # [steps, inputs]
    step_days: float | None
    recurrences: Recurrences | None

    def __post_init__(self) -> None:
        self.runs: list[Run] = []
        self._level = self.logs.copy()  # with passing runs replaced, and the past moved to each new level

    def follow(self, outlier: Outlier, first: int) -> None:
        if self.runs and first < self.runs[-1].end:
            return
        patience = self._patience(is_zero=self.values[first] == 0)
        expected = expectation(
            self._level[:first], outlier.season, min(LONGEST_RUN * patience, len(self.logs) - first)
        )
        departure = self.logs[first : first + len(expected)] - expected
        # Measured again, since the first look took earlier runs at face value.
        if not abs(size := departure[0]) > (LOW if outlier.is_only_low else 0.9 * OUTLIER) * outlier.noise:
            return
        is_back = np.sign(size) * departure < max(
            2.5 * outlier.noise, min(abs(size) / 3, OUTLIER * outlier.noise)
        )
        length = int(is_back.argmax()) if is_back.any() else len(expected)
        run = Run(
            first, first + length, expected[:length], size, "one-off" if self.values[first] else "dropout"
        )
        if self.values[first] and (self._is_explained_by_input(first) or self._is_recovery(run)):
            pass
        elif outlier.is_only_low:
            run.end, run.hidden = (
                first + 1,
                [] if outlier.is_in_walk or self._is_intraday else [(first, first + 1)],
            )
        else:
            # A long run that only faded away is the series' own doing, and no passing event.
            has_faded = length >= patience and np.nanmedian(departure[:length]) / size < 0.6
            run.hidden = self._while_hidden(run, outlier, patience, is_over=is_back.any() and not has_faded)
        self._allow_for_recurrence(run)
        self.runs.append(run)
        if not outlier.is_only_low and is_back.any():
            self._level[run.first : run.end] = run.expected
        elif not outlier.is_only_low:
            self._level[:first] += np.nanmedian(departure[:patience])

    def _while_hidden(
        self, run: Run, outlier: Outlier, patience: int, is_over: bool
    ) -> list[tuple[int, int]]:
        length = run.end - run.first
        if outlier.is_in_walk and abs(run.size) < ABSURD_JUMP:
            may_be_unfinished = run.size < UNFINISHED and (self.step_days or 0) > 2
            hidden = [(run.first, run.first + 1)] if may_be_unfinished else []
            return hidden + ([(run.end, NEVER)] if is_over and length <= 2 else [])
        if is_over and length < patience:
            return [(run.first, NEVER)]
        return [(run.first, run.first + patience - 1)] + ([(run.end, NEVER)] if is_over else [])

    def _allow_for_recurrence(self, run: Run) -> None:
        if self.recurrences is None or self.days is None or self.step_days is None or self.step_days > 100:
            return
        day = int(self.days[run.first])
        yearly = self._like(run, self.recurrences.in_earlier_years(day))
        monthly = self._like(run, self.recurrences.in_earlier_months(day))
        if alike := yearly + (monthly if len(monthly) >= 2 else []):
            for each in (*alike, run):
                each.keep_from(run.first)
        elif self.recurrences.is_first_of_a_declared_day(day, int(self.days[0])):
            run.keep_from(run.first)
        elif day - YEAR < self.days[0] and self.step_days == 1 and self._is_passing_feast(run, day):
            run.keep_from(run.end)  # once it is over, it is learned as a special day
        elif day - YEAR < self.days[0] and any(end == NEVER for _, end in run.hidden):
            # No earlier year shows this to be a one-off, so the models see it again as its date comes round.
            steps_a_year = (run.first + 1) * YEAR / (day - self.days[0] + self.step_days)
            run.keep_from(run.first + round(steps_a_year / 2))
            run.hidden.append((run.end + round(steps_a_year * 1.04), NEVER))

    def _is_passing_feast(self, run: Run, day: int) -> bool:
        assert self.recurrences
        return all(map(self.recurrences.is_at_a_feast, (day, day + run.end - run.first - 1)))

    def _like(self, run: Run, spans: list[Span]) -> list[Run]:
        """The earlier runs in these spans that went the same way, and at least a third as far."""
        assert self.days is not None
        return [
            earlier
            for earlier in self.runs
            if earlier.size / run.size > 1 / 3
            and any(
                self.days[earlier.first] <= last and first <= self.days[earlier.end - 1]
                for first, last in spans
            )
        ]

    def _is_recovery(self, run: Run) -> bool:
        """Whether the series has only come back to its usual range, from a stretch outside it."""
        low, high = np.nanquantile(self.logs[max(run.first - RECENT_STEPS, 0) : run.first], (0.1, 0.9))
        return bool(low <= self.logs[run.first] <= high and not low <= run.expected[0] <= high)

    def _is_explained_by_input(self, position: int) -> bool:
        """Whether a known input, such as a promotion, has a value there that it seldom has."""
        if not self.known.shape[1]:
            return False
        earlier, now = (
            np.nan_to_num(self.known[max(position - RECENT_STEPS, 0) : position]),
            self.known[position],
        )
        low, high = np.quantile(earlier, (0.02, 0.98), axis=0)
        is_rare_setting = (earlier == np.median(earlier, axis=0)).mean(axis=0) > 0.75
        return bool(
            np.where(
                is_rare_setting, np.abs(now - np.median(earlier, axis=0)) > 0, (now < low) | (now > high)
            ).any()
        )

    def _patience(self, is_zero: bool) -> int:
        """How many steps in a row make a new level. Zeros, which are closures or faults, take more."""
        if self.step_days is None:
            return 7
        if self._is_intraday:
            return max(round((7 if is_zero else 1) / self.step_days), 7)
        usual, zeros = (7, 15) if self.step_days < 2 else (4, 6) if self.step_days < 28 else (3, 4)
        return zeros if is_zero else usual

    @property
    def _is_intraday(self) -> bool:
        return self.step_days is not None and self.step_days < 1
