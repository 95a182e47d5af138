"""Work out every setting that a log, or a table with repeated times, needs, and spell them ready to paste."""

import json
import re
import shlex
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from nightcast.reading.log import quote_all
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.vocabulary import names_time
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.timeline import Timeline
from nightcast.schemas.ticks import AVERAGE_MONTH, DAY, HOUR, MINUTE

Settings = dict[str, str | list[str]]

SAMPLE_ROWS = 200_000
PERIOD_LENGTHS = {"min": MINUTE, "15min": 15 * MINUTE, "h": HOUR, "D": DAY, "W": 7 * DAY, "MS": AVERAGE_MONTH}
# In a table, a few rows that share a time are mistakes. In a log, many do.
LOG_SHARE = 0.2
ID_NAME = re.compile(r"(?i)(?:\b|_)(?:id|no|number)\b|^(?:transaction|order|invoice|ticket|receipt)$")


def advise_resampling(timeline: Timeline, ticks: np.ndarray) -> str:
    """For rows that keep to no calendar, at these local ticks."""
    settings = _log_settings(timeline, ticks)
    labels = _label_columns(timeline, timeline.rows.head(SAMPLE_ROWS))
    return f"{_name_labels(labels)}{_explain_aggregation(settings)}{_spell(settings)}"


def advise_on_repeats(timeline: Timeline, rows: pd.DataFrame) -> str:
    """For the timeline's sorted `rows`, some of which share a series and a time."""
    data, calendar = timeline.data, timeline.log.calendar
    is_repeat = rows.duplicated(["__series", "__tick"], keep=False)
    repeats = rows[is_repeat].head(SAMPLE_ROWS)
    labels = _label_columns(timeline, repeats)
    if keys := _separating_columns(labels, repeats):
        is_time = ", or add it to data.time if it is part of the time" if names_time(keys[0]) else ""
        settings = _series_settings(timeline, rows, keys)
        series = f"[{', '.join(settings['series'])}]"
        return f"Column {quote_all(keys)} tells them apart: set data.series to {series}{is_time}.{_spell(settings)}"
    if timeline.key == "data" and is_repeat.mean() >= LOG_SHARE and calendar and calendar.unit != "row":
        if data.resample:
            rule = data.aggregation if isinstance(data.aggregation, str) else "mean"
            return f"{_name_labels(labels)}To merge them first:{_spell({'duplicates': rule})}"
        settings = _log_settings(
            timeline, calendar.to_local(calendar.ticks(timeline.rows["__step"].to_numpy()))
        )
        return f"{_name_labels(labels)}{_explain_aggregation(settings)}{_spell(settings)}"
    return (
        "Remove the wrong ones, or set data.duplicates to first, last, mean or sum. To keep the later row:"
        + _spell({"duplicates": "last"})
    )


def _label_columns(timeline: Timeline, rows: pd.DataFrame) -> pd.DataFrame:
    """These rows' cells in the columns that could name a series: words first, then those with fewest values."""
    table, data = timeline.table, timeline.data
    used = {*data.target, *timeline.keys, *timeline.time.columns.values()}
    names = [name for name in own_names(table.column_names) if name not in used]
    names = [name for name in names if table[name].type in (pa.string(), pa.int64())]
    cells = table.select(names[:30]).take(rows["__row"].to_numpy()).to_pandas()
    # A label recurs from time to time; a measurement or a row number hardly does.
    labels = [name for name in cells if 1 < cells[name].nunique() <= len(cells) / 2]
    labels.sort(key=lambda name: (cells[name].dtype.kind in "if", cells[name].nunique()))
    return cells[labels[:8]]


def _separating_columns(labels: pd.DataFrame, repeats: pd.DataFrame) -> list[str]:
    """The fewest label columns that tell nearly all of the repeated rows apart."""
    cells = labels.assign(__group=repeats.groupby(["__series", "__tick"], observed=True).ngroup().to_numpy())
    for size in (1, 2, 3):
        for names in combinations(labels, size):
            # In a log, an order's number tells rows apart too, but its values do not come back.
            recurs = cells.drop_duplicates(["__group", *names]).duplicated(list(names)).mean() >= 0.5
            if cells.duplicated(["__group", *names]).mean() <= 0.002 and recurs:
                return list(names)
    return []


def _series_settings(timeline: Timeline, rows: pd.DataFrame, keys: list[str]) -> Settings:
    """`data.series` with these further keys, and whatever those series would then need."""
    keys = [name for name in timeline.table.column_names if name in keys]
    settings: Settings = {"series": [*timeline.log.series, *keys]}
    if timeline.key != "data":
        return settings
    cells = timeline.table.select(keys).take(rows["__row"].to_numpy()).to_pandas()
    cells = cells.assign(**{name: rows[name].array for name in ("__series", "__tick", "__step")})
    if cells.duplicated([*keys, "__series", "__tick"]).any() and timeline.data.duplicates == "refuse":
        settings["duplicates"] = "last"
    steps = cells.groupby([*keys, "__series"], observed=True)["__step"].agg(["min", "max", "nunique"])
    filled = steps["nunique"].sum() / (steps["max"] - steps["min"] + 1).sum()
    if timeline.data.absent is None and _lacks_zeros(timeline, filled):
        settings["absent"] = "zero"
    return settings


def _lacks_zeros(timeline: Timeline, filled: float) -> bool:
    """Whether series with rows at this share of their steps would be refused until `data.absent` is set."""
    if not timeline.data.target or timeline.data.counted:
        return False
    values = timeline.rows[timeline.data.target[0]]
    is_often_one = (values == 1).mean() >= 0.01 and (values != 0).all()
    return filled < 1 - timeline.data.max_missing or (filled <= 0.99 and is_often_one)


def _log_settings(timeline: Timeline, ticks: np.ndarray) -> Settings:
    method = _guess_aggregation(timeline, ticks)
    settings: Settings = {} if timeline.data.target else {"target": "rows"}
    settings |= {"resample": _guess_period(ticks, method), "aggregation": method}
    if method == "sum" and timeline.data.absent is None:
        settings["absent"] = "zero"
    if method == "mean" and timeline.data.duplicates == "refuse" and len(distinct(ticks)) < len(ticks):
        settings["duplicates"] = "mean"
    return settings


def _guess_aggregation(timeline: Timeline, ticks: np.ndarray) -> str:
    """Count words and ids. Average readings, which follow one another closely. Add up the rest."""
    if not timeline.data.target:
        return "count"
    name = timeline.data.target[0]
    if timeline.rows[name].dtype.kind not in "if" or ID_NAME.search(name):
        return "count"
    order = np.lexsort((ticks, timeline.rows["__series"].cat.codes))[:SAMPLE_ROWS]
    values = timeline.rows[name].take(order).astype(float).dropna()
    # The changes between independent values have twice the variance of the values.
    return "mean" if values.diff().var() < values.var() else "sum"


def _guess_period(ticks: np.ndarray, method: str) -> str:
    """The finest period in which there is nearly always a row. Amounts are seldom wanted by the hour."""
    span = np.ptp(ticks)
    usual_gap = np.median(np.diff(distinct(ticks))) if span else DAY
    finest = DAY if method != "mean" and span >= 14 * DAY else 0
    for name, length in PERIOD_LENGTHS.items():
        periods = distinct(ticks // length)
        if length >= max(finest, 0.95 * usual_gap) and len(periods) >= 0.8 * (np.ptp(periods) + 1):
            return name
    return "YS" if usual_gap > 300 * DAY else "QS"


def _name_labels(labels: pd.DataFrame) -> str:
    names = list(labels.select_dtypes(exclude="number")) or list(labels)
    if not names:
        return ""
    return (
        f"The rows differ in {quote_all(names)}; for a forecast of each value of one, add it to data.series. "
    )


def _explain_aggregation(settings: Settings) -> str:
    done = {"sum": "add them up", "mean": "average them", "count": "count them"}[str(settings["aggregation"])]
    return (
        "If the rows are a log, data.resample (h, D, W, MS, ...) and data.aggregation (sum, mean or count) "
        f"make one value of each period. To {done}:"
    )


def _spell(settings: Settings) -> str:
    values = {key: _as_yaml(value) for key, value in settings.items()}
    options = shlex.join(word for key, value in values.items() for word in ("--set", f"data.{key}={value}"))
    lines = "".join(f"\n  {key}: {value}" for key, value in values.items())
    return f"\nIn the study file, under data:{lines}\nOr on the command line: {options}"


def _as_yaml(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    is_plain = re.fullmatch(r"\d*[A-Za-z][\w-]*", value) and value.lower() not in ("true", "false", "null")
    return value if is_plain else json.dumps(value, ensure_ascii=False)
