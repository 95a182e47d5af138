"""Which of another table's steps each of the panel's steps may take a value from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.schemas.calendar import Calendar
from nightcast.schemas.layout import Delay
from nightcast.schemas.ticks import DAY, as_times

NO_DELAY = Delay()


@dataclass(frozen=True)
class Alignment:
    own: Calendar  # the other table's
    main: Calendar  # the panel's

    @property
    def is_coarser(self) -> bool:
        return self.own.nominal_ticks > self.main.nominal_ticks

    def holding(self, steps: np.ndarray) -> np.ndarray:
        """The table's step whose period holds each of the panel's."""
        if self.own is self.main:
            return steps
        starts = self._to_own(self.main.ticks(steps))
        holding = self.own.floor(starts)
        # The period of a month end began before its date.
        return holding + (self.own.ends(holding) <= starts)

    def usable(self, steps: np.ndarray, delay: Delay = NO_DELAY) -> tuple[np.ndarray, np.ndarray]:
        """The first and last of the table's steps that are current, and already known, at each of the panel's."""
        if self.own is self.main and not (delay.ticks or delay.months):
            return steps - delay.steps, steps - delay.steps
        deadlines = _shift(self.deadlines(steps), delay, -1)
        latest = self.own.floor(deadlines - 1)
        latest -= self.own.ends(latest) > deadlines
        starts = _shift(self._to_own(self.main.ticks(steps)), delay, -1)
        return np.minimum(latest, self.own.floor(starts)) - delay.steps, latest - delay.steps

    def deadlines(self, steps: np.ndarray) -> np.ndarray:
        """The table's tick by which a value must be known to serve each of the panel's steps."""
        main = self.main
        if self.is_coarser:
            return self._to_own(main.ticks(steps))
        if main.unit == "day" and main.every > 1 and self.own.every != main.every:
            # A week's date may be its last day, so nothing after that day is safe.
            return self._to_own((main.ticks(steps) // DAY + 1) * DAY)
        return self._to_own(main.ends(steps))

    def last_served(self, own_step: int, delay: Delay) -> int:
        """The last of the panel's steps that a joined value serves."""
        # A value from a longer period serves through the period after its own.
        return self.last_within(own_step + delay.steps + self.is_coarser, delay)

    def last_within(self, own_step: int, delay: Delay = NO_DELAY) -> int:
        """The last of the panel's steps before one of the table's periods ends."""
        if self.own is self.main and not (delay.ticks or delay.months):
            return own_step
        end = _shift(self.own.ends(np.array([own_step])), delay, 1)
        return int(self.main.floor(_convert(end, self.own, self.main) - 1)[0])

    def _to_own(self, ticks: np.ndarray) -> np.ndarray:
        return _convert(ticks, self.main, self.own)


def _convert(ticks: np.ndarray, source: Calendar, target: Calendar) -> np.ndarray:
    if source.counts_in_utc and target.counts_in_utc:
        return ticks
    return target.from_local(source.to_local(ticks))


def _shift(ticks: np.ndarray, delay: Delay, direction: int) -> np.ndarray:
    """Later (1) or earlier (-1) by the delay's length of time."""
    if not delay.months:
        return ticks + direction * delay.ticks
    return (as_times(ticks) + pd.DateOffset(months=direction * delay.months)).asi8
