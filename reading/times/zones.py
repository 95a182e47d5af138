"""Place clock times in a zone, so that a clock change neither loses a row nor leaves a gap."""

import datetime
import zoneinfo
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.times.dates import NAT
from nightcast.reading.times.spacing import common_step, distinct
from nightcast.reading.times.stamps import Stamps
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TimeFormat
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, as_times, local_ticks, localize

# One place for each widespread rule of clock changes, then one for each further offset under those rules.
CLOCK_CHANGE_ZONES = (
    *("Europe/Berlin", "America/New_York", "Europe/London", "Europe/Athens", "Australia/Sydney"),
    *("Pacific/Auckland", "America/Santiago", "America/Sao_Paulo", "America/Mexico_City", "Asia/Jerusalem"),
)
FURTHER_ZONES = (
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Halifax"),
    *("America/St_Johns", "Australia/Adelaide", "Atlantic/Azores", "Africa/Cairo", "Europe/Moscow"),
)


@dataclass
class RowTimes:
    """When each row is, once its zone is settled."""

    local: np.ndarray  # on the local clock; NAT for a row to leave out
    instants: np.ndarray  # in UTC if there is a zone, else the same
    zone: str | None

    def ticks_for(self, calendar: Calendar) -> np.ndarray:
        return self.instants if calendar.counts_in_utc else self.local

    def select(self, mask: np.ndarray) -> "RowTimes":
        return RowTimes(self.local[mask], self.instants[mask], self.zone)


def check_zone(zone: str | None) -> None:
    try:
        if zone:
            as_times(np.zeros(1), zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"data.timezone: {quote(zone)} is not a time zone. Give a name such as Europe/Berlin, or +05:30."
        ) from None


def is_daily(ticks: np.ndarray) -> bool:
    """Whether times are a day or more apart, give or take the hour at which they were noted."""
    seen = distinct(ticks)
    if len(seen) < 2:
        return not (seen % DAY).any()
    return all(np.median(np.diff(part)) >= 20 * HOUR for part in (seen[:100_000], seen[-100_000:]))


def place_offsets(
    stamps: Stamps, zone: str | None, daily: bool, rows: pd.DataFrame, log: IngestLog
) -> RowTimes:
    """Times that give their offset from UTC."""
    ticks, offsets = stamps.ticks, np.asarray(stamps.offsets)
    if daily and (zone is None or offsets.any() or not (ticks % DAY).any()):
        if not offsets.any() and (ticks % DAY >= 21 * HOUR).all():
            log.note(
                "warning",
                "The days are dated in UTC, late in the evening. Set data.timezone for local dates.",
            )
        return RowTimes(ticks, ticks, None)
    if (bare := offsets == NAT).any():
        log.refuse(
            f"Some times give an offset from UTC and some do not ({cite(rows, bare)}). Write all of them "
            "the same way."
        )
    instants = ticks - offsets
    zone = zone or stamps.zone or zone_of_offsets(instants, offsets)
    local = instants if zone == "UTC" else local_ticks(instants, zone)
    return RowTimes(local, local, None) if daily else RowTimes(local, instants, zone)


def zone_of_offsets(instants: np.ndarray, offsets: np.ndarray) -> str:
    """A zone that has these offsets at these instants; failing that, the latest offset."""
    if offsets.min() != offsets.max():
        some = slice(None, None, max(1, len(instants) // 50_000))
        for zone in CLOCK_CHANGE_ZONES + FURTHER_ZONES:
            if (local_ticks(instants[some], zone) == (instants + offsets)[some]).all():
                return zone
    return str(datetime.timezone(datetime.timedelta(minutes=int(offsets[instants.argmax()] // MINUTE))))


def place_clocks(
    stamps: Stamps,
    zone: str,
    form: TimeFormat,
    groups: np.ndarray,
    is_blank: np.ndarray,
    rows: pd.DataFrame,
    log: IngestLog,
) -> RowTimes:
    """Local clock times in a zone. `groups` tells apart the series and files in which an hour may repeat."""
    ticks = stamps.ticks
    if stamps.elapsed is not None and _counts_hours(stamps, zone, is_blank):
        instants = localize(ticks - stamps.elapsed, zone).asi8 + stamps.elapsed
        return RowTimes(local_ticks(instants, zone), instants, zone)

    shift = common_step(np.diff(distinct(ticks))) if form.marks_end and len(distinct(ticks)) > 1 else 0
    starts = ticks - shift
    instants = as_times(starts).tz_localize(zone, ambiguous="NaT", nonexistent="NaT").asi8.copy()
    odd = np.flatnonzero(instants == NAT)
    twice, never = odd[_happens_twice(starts[odd], zone)], odd[_never_happens(starts[odd], zone)]
    if len(twice):
        # Of two rows with the same clock time, the earlier in the file's order is still in summer time.
        same_time = pd.Series(twice).groupby([groups[twice], ticks[twice]])
        is_summer = same_time.cumcount(ascending=ticks[0] <= ticks[-1]).to_numpy() % 2 == 0
        instants[twice] = as_times(starts[twice]).tz_localize(zone, ambiguous=is_summer).asi8
    if len(valued := never[~is_blank[never]]):
        log.refuse(
            f"The clocks in {zone} skip the time of {count(len(valued), 'row')} "
            f"({cite(rows, valued, as_times(ticks))}). If the file keeps one offset all year, set "
            "data.timezone to that offset, such as +01:00."
        )
    if len(never):
        log.note(
            "repair",
            f"Left out {count(len(never), 'empty row')} in the hour that the clocks "
            f"skip ({cite(rows, never)}).",
        )
    instants = np.where(instants == NAT, NAT, instants + shift)
    return RowTimes(np.where(instants == NAT, NAT, ticks), instants, zone)


def find_zone(stamps: Stamps, form: TimeFormat, groups: np.ndarray, is_blank: np.ndarray) -> str | None:
    """A zone whose clock changes explain the hours that the rows repeat and skip, if there are any."""
    ticks = stamps.ticks
    if stamps.elapsed is not None and (long := stamps.elapsed >= DAY).any():
        days = distinct((ticks - stamps.elapsed)[long])
        return next((zone for zone in CLOCK_CHANGE_ZONES if (_day_lengths(days, zone) > DAY).all()), None)
    seen = distinct(ticks)
    if len(seen) < 3:
        return None
    gaps = np.diff(seen)
    step = common_step(gaps)
    skipped = seen[:-1][gaps == step + HOUR] + step
    repeated = _repeated(ticks, groups) if len(seen) < len(ticks) else seen[:0]
    # Where the hours before repeat too, the cause is not the clocks.
    repeated = repeated[~np.isin(repeated - 2 * HOUR, repeated) & ~np.isin(repeated + 2 * HOUR, repeated)]
    if step > HOUR or not (len(repeated) or 0 < len(skipped) <= 2):
        return None
    valued = distinct(ticks[~is_blank])
    for shift in (0, step):
        for zone in CLOCK_CHANGE_ZONES:
            if len(repeated):
                explains = bool(_happens_twice(repeated - shift, zone).any())
            else:
                explains = (
                    bool(_never_happens(skipped - shift, zone).all())
                    and not _happens_twice(seen - shift, zone).any()
                )
            if explains and not _never_happens(valued - shift, zone).any():
                form.marks_end = shift > 0
                return zone
    return None


def happens_twice_somewhere(ticks: np.ndarray) -> np.ndarray:
    """Whether clocks go back over each local time, or over the step that it ends, under some widespread rule."""
    return np.any(
        [_happens_twice(ticks - shift, zone) for zone in CLOCK_CHANGE_ZONES for shift in (0, 1)], axis=0
    )


def _repeated(ticks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    # Clocks change at night, which spares sorting most of the rows.
    night = (ticks + 3 * HOUR) % DAY < 9 * HOUR
    pairs = pd.DataFrame({"group": groups[night], "tick": ticks[night]})
    return distinct(pairs["tick"][pairs.duplicated()].to_numpy())


def _counts_hours(stamps: Stamps, zone: str, is_blank: np.ndarray) -> bool:
    """Whether numbered hours run on through a clock change, to 23 or 25, rather than follow the clock."""
    elapsed = np.asarray(stamps.elapsed)
    lengths = _day_lengths(stamps.ticks - elapsed, zone)
    follows_clock = ((elapsed >= lengths) & ~is_blank).any()
    has_25th_hour = (elapsed >= DAY).any()
    has_skipped_hour = _never_happens(stamps.ticks[~is_blank], zone).any()
    return bool(has_25th_hour or has_skipped_hour) and not follows_clock


def _day_lengths(midnights: np.ndarray, zone: str) -> np.ndarray:
    return localize(midnights + DAY, zone).asi8 - localize(midnights, zone).asi8


def _happens_twice(ticks: np.ndarray, zone: str) -> np.ndarray:
    return as_times(ticks).tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()


def _never_happens(ticks: np.ndarray, zone: str) -> np.ndarray:
    return as_times(ticks).tz_localize(zone, ambiguous=np.ones(len(ticks), bool), nonexistent="NaT").isna()
