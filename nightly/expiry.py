"""When a forecast runs out."""

from datetime import UTC, datetime

import numpy as np

from nightcast.schemas.calendar import Calendar, as_times, localize


def runs_out(calendar: Calendar, origin: int, horizon: int, now: datetime) -> datetime | None:
    """When the last step of a forecast issued `now` is over. Times with no zone are this machine's.

    A feed that lags by more than the horizon, as statistics and replays do, gets a horizon from now.
    """
    if calendar.unit == "row":
        return None
    ticks = calendar.ends(np.array([origin, origin + horizon]))
    zone = calendar.timezone
    times = localize(ticks, zone) if zone and not calendar.counts_in_utc else as_times(ticks, zone)
    start, end = (time.to_pydatetime().astimezone(UTC) for time in times)
    return end if end > now else now + (end - start)
