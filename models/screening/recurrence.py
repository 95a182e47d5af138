"""When a day came round before: a year earlier, in earlier months, or beside the same holiday or event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nightcast.models.calendar.days import YEAR, Events, event_days, holiday_days, moving_feasts, years_of

YEARS_BACK, MONTHS_BACK = 4, 6
DAYS_OFF, FEAST_DAYS = 7, 3

Span = tuple[int, int]  # the first day and the last


@dataclass
class Recurrences:
    step_days: float
    holidays: str | None
    events: Events
    first_day: int
    last_day: int

    @cached_property
    def _declared(self) -> list[np.ndarray]:
        years = years_of(self.first_day, self.last_day)
        return [*holiday_days(self.holidays, years).values(), *event_days(self.events).values()]

    @cached_property
    def _feasts(self) -> list[np.ndarray]:
        return list(moving_feasts(years_of(self.first_day, self.last_day)).values())

    def in_earlier_years(self, day: int) -> list[Span]:
        """The same date or named day. A weekday or a week number drifts by a few days from year to year."""
        slack = 5 if self.step_days < 2 else 8
        anniversaries = [day - round(years * YEAR) for years in range(1, YEARS_BACK + 1)]
        return [(each - slack, each + slack) for each in anniversaries] + self._beside_named_days(
            day, self._declared + self._feasts
        )

    def in_earlier_months(self, day: int) -> list[Span]:
        if self.step_days >= 28:
            return []
        date, slack = pd.Timestamp(day, unit="D"), max(2, round(self.step_days / 2))
        earlier = [
            (date - pd.DateOffset(months=back) - pd.Timestamp(0)).days for back in range(1, MONTHS_BACK + 1)
        ]
        return [(each - slack, each + slack + 1) for each in earlier]

    def is_first_of_a_declared_day(self, day: int, since: int) -> bool:
        """Whether it is a holiday or an event that the history has not met before, and so cannot judge."""
        reach = max(self.step_days, 2)
        near = [days for days in self._declared if (np.abs(days - day) < reach).any()]
        return any(not ((since <= days) & (days < day - 2 * reach - 10)).any() for days in near)

    def is_at_a_feast(self, day: int) -> bool:
        return any((np.abs(days - day) <= FEAST_DAYS).any() for days in self._feasts)

    def _beside_named_days(self, day: int, named: list[np.ndarray]) -> list[Span]:
        spans, slack = [], max(1, round(self.step_days) - 1)
        for days in named:
            offset = day - days[np.abs(days - day).argmin()]
            if abs(offset) <= DAYS_OFF + self.step_days:
                earlier = days[days + offset < day - slack - 1][-2 * YEARS_BACK :] + offset
                spans += [(int(each) - slack, int(each) + slack) for each in earlier]
        return spans
