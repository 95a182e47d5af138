"""How long after its period a joined value becomes known.

A backtest must not use a figure before it was published. Where the study does not state the delay, it is the
age of the file's newest value at the last row of the data, so that the backtest's inputs are as stale as the
live forecast's. It is inferred once and stored, since that age changes from night to night.
"""

import numpy as np
import pandas as pd

from nightcast.reading.checks.alignment import NO_DELAY, Alignment
from nightcast.reading.log import IngestLog, count, quote
from nightcast.schemas.data import DELAY, DataSpec
from nightcast.schemas.layout import Delay
from nightcast.schemas.ticks import DAY, HOUR, MINUTE

UNIT_TICKS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}


def find_delays(
    key: str, rows: pd.DataFrame, alignment: Alignment, last_step: int, data: DataSpec, log: IngestLog
) -> dict[str, Delay]:
    """The delay of each of a joined table's inputs. `last_step` is the panel's last with a target."""
    form, file = log.tables[key], rows["__file"][0]
    stated = data.join_delays[int(key.removeprefix("join"))] if data.join_delays else None
    delays = {}
    for name in (*data.past, *data.known):
        if name not in rows or rows[name].isna().all():
            continue
        newest = int(rows["__step"][rows[name].notna()].max())
        # A plan for the data's own steps, such as promotions, is not late when it ends: it has run out.
        is_plan = name in data.known and not alignment.is_coarser
        if stated is not None:
            delay = read_delay(stated)
            if alignment.main.unit == "row" and delay != Delay(steps=delay.steps):
                log.refuse(f"The rows have no times, so the delay of {file} must be a number of steps.")
        elif form.delays is None or is_plan:
            delay = NO_DELAY
        else:
            delay = form.delays.setdefault(name, _age(newest, alignment, last_step))
            if delay != NO_DELAY:
                log.note(
                    "inferred",
                    f"{quote(name)} in {file} lags the data, so each value counts from {_describe(delay)} after "
                    "its period ends, in the backtest too. If it is published sooner or later, say when: "
                    "{path: FILE, delay: 15d} in data.join.",
                )
        _, [expected] = alignment.usable(np.array([last_step]), delay)
        if newest < expected and not is_plan:
            log.note(
                "warning",
                f"{quote(name)} in {file} is {count(expected - newest, 'value')} behind what the backtest had at "
                "each step. Bring the file up to date, or give it a longer delay in data.join.",
            )
        delays[name] = delay
    return delays


def read_delay(text: str) -> Delay:
    found = DELAY.fullmatch(text)
    assert found is not None
    number, unit = int(found[1]), found[2]
    if not unit or unit.startswith("step"):
        return Delay(steps=number)
    if unit.startswith("mo"):
        return Delay(months=number)
    return Delay(ticks=number * next(size for name, size in UNIT_TICKS.items() if name[0] == unit[0]))


def _age(newest: int, alignment: Alignment, last_step: int) -> Delay:
    """How old the value of the table's step `newest` is at the panel's last step."""
    last = np.array([last_step])
    if alignment.is_coarser:
        age = alignment.deadlines(last) - alignment.own.ends(np.array([newest]))
        return Delay(ticks=max(int(age[0]), 0))
    _, [latest] = alignment.usable(last)
    return Delay(steps=max(int(latest) - newest, 0))


def _describe(delay: Delay) -> str:
    if delay.steps:
        return count(delay.steps, "step")
    unit = next((name for name in ("day", "hour") if delay.ticks % UNIT_TICKS[name] == 0), "minute")
    return count(delay.ticks // UNIT_TICKS[unit], unit)
