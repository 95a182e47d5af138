"""Inputs that follow from the local clock."""

import holidays
import numpy as np
import pandas as pd

from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import Problem


def calendar_inputs(time: pd.Series, rows: np.ndarray, problem: Problem) -> np.ndarray:
    """[*rows.shape, inputs]: each cycle's position, as waves and as a ramp, and public holidays."""
    if not problem.cycles and not problem.holidays:
        return np.empty((*rows.shape, 0), np.float32)
    # Windows overlap, so most rows recur.
    where, distinct = pd.factorize(rows.ravel())
    clock = pd.DatetimeIndex(time.iloc[distinct]).tz_localize(None)
    day = ((clock - clock.normalize()) / pd.Timedelta(days=1)).to_numpy()
    weekday = clock.day_of_week.to_numpy()
    inputs: list[np.ndarray] = []
    if "day" in problem.cycles:
        inputs += [*_waves(day, 2), 2 * day - 1]
    if "week" in problem.cycles:
        inputs += [weekday == 0, weekday == 4, weekday == 5, weekday == 6, weekday / 3 - 1]
    if "year" in problem.cycles:
        year = (clock.day_of_year.to_numpy() - 1) / 365.25
        inputs += [*_waves(year, 1), 2 * year - 1]
    if problem.holidays:
        years = range(clock.year.min() - 1, clock.year.max() + 2)
        dates = pd.DatetimeIndex(list(public_holidays(problem.holidays, years)))
        inputs += [(clock.normalize() + pd.Timedelta(days=days)).isin(dates) for days in (-1, 0, 1)]
    return np.stack(inputs, axis=1).astype(np.float32)[where].reshape(*rows.shape, -1)


def public_holidays(place: str, years: range) -> holidays.HolidayBase:
    country, _, region = place.strip().partition("-")
    try:
        calendar = holidays.country_holidays(country.upper())
        # Most regions have a code in capitals, but some have a name, such as Augsburg.
        spellings = {
            name.casefold(): name for name in (*calendar.subdivisions, *calendar.subdivisions_aliases)
        }
        region = spellings.get(region.casefold(), region.upper())
        return holidays.country_holidays(country.upper(), subdiv=region or None, years=years)
    except NotImplementedError:
        raise InputError(
            f'holidays: "{place}" is not known. Give an ISO 3166 code, such as "US", "DE" or "AU-VIC".'
        ) from None


def _waves(position: np.ndarray, harmonics: int) -> list[np.ndarray]:
    return [wave(2 * np.pi * k * position) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]
