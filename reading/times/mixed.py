"""Choose among the years, quarters and months that statistics offices list in one column."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count
from nightcast.reading.times.dates import PERIODS
from nightcast.reading.times.frequency import read_frequency
from nightcast.reading.times.stamps import Stamps

# For each of `PERIODS`
FREQUENCIES = ("D", "W", "MS", "QS", "YS")
LENGTHS = (("day", 1), ("day", 7), ("month", 1), ("month", 3), ("month", 12))


def choose_period(stamps: Stamps, freq: str | None, rows: pd.DataFrame, log: IngestLog) -> np.ndarray:
    """Which rows to keep: those of the frequency `freq`, else the finest."""
    periods = np.asarray(stamps.periods)
    kinds, counts = np.unique(periods, return_counts=True)
    names = [PERIODS[kind] for kind in kinds]
    mixes = f"The time mixes {', '.join(names[:-1])} and {names[-1]}"
    choices = " or ".join(FREQUENCIES[kind] for kind in kinds)
    chosen = _stated_period(freq, kinds) if freq else kinds[0]
    if chosen is None:
        log.refuse(f"{mixes}, and data.freq ({freq}) is none of them. Set it to {choices}.")
    is_chosen = periods == chosen
    # Coarser rows that outnumber the finer ones, or come after them, are not their summaries.
    is_later = stamps.ticks > stamps.ticks[is_chosen].max()
    if not freq and (counts[0] < counts.max() or is_later.any()):
        odd = is_chosen if counts[0] < counts.max() else is_later
        log.refuse(
            f"{mixes} ({cite(rows, odd)}), and the {PERIODS[chosen]} do not cover the rest. Correct those rows, "
            f"or set data.freq to {choices} to keep the rows of one kind."
        )
    log.note(
        "repair",
        f"{mixes}. Kept the {PERIODS[chosen]}, and left out {count((~is_chosen).sum(), 'other row')} "
        f"({cite(rows, ~is_chosen)}). data.freq chooses: {choices}.",
    )
    return is_chosen


def _stated_period(freq: str, kinds: np.ndarray) -> int | None:
    stated = read_frequency(freq, "freq")
    if (stated.unit, stated.every) in LENGTHS and (
        kind := LENGTHS.index((stated.unit, stated.every))
    ) in kinds:
        return kind
    # Full dates can keep to any frequency.
    return 0 if kinds[0] == 0 else None
