"""Work out when each row of one table is."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from nightcast.reading.log import BOOKKEEPING, IngestLog, as_written, cite, count, quote_all
from nightcast.reading.tables.names import own_names
from nightcast.reading.times.assemble import read_times
from nightcast.reading.times.dates import NAT
from nightcast.reading.times.find import assign_parts, find_parts
from nightcast.reading.times.midnights import find_midnight_offset, to_local_dates
from nightcast.reading.times.mixed import choose_period
from nightcast.reading.times.series import has_series, name_series
from nightcast.reading.times.stamps import Stamps, order_of
from nightcast.reading.times.zones import RowTimes, find_zone, is_daily, place_clocks, place_offsets
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import TimeFormat
from nightcast.schemas.ticks import DAY, HOUR, as_times


@dataclass
class Timeline:
    """One table on its way to a calendar. `rows` has the study's columns, and `__row` to index `table`."""

    key: str
    table: pa.Table
    data: DataSpec
    log: IngestLog
    rows: pd.DataFrame = field(init=False)
    values: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.form = self.log.tables[self.key]
        names = self.table.column_names
        roles = self.data.known if self.key == "future" else self.data.roles
        self.values = [name for name in roles if name in names]
        self.keys = [name for name in self.log.series if name in names]
        self.log.keys[self.key] = self.keys
        if self.form.time is None:
            self.form.time = self._find_time()
        elif absent := [name for name in self.form.time.columns.values() if name not in names]:
            self.log.refuse(f"{self.file} has no column {quote_all(absent)}, which gave the time before.")
        self.time = self.form.time
        needed = dict.fromkeys([*self.values, *self.keys, *self.time.columns.values(), *BOOKKEEPING])
        self.rows = self.table.select(list(needed)).to_pandas(split_blocks=True)
        self.rows["__row"] = np.arange(len(self.rows))

    @property
    def file(self) -> str:
        return str(self.table["__file"][0])

    @property
    def is_timeless(self) -> bool:
        """Whether this is a joined list of the series' static values."""
        return self.key.startswith("join") and set(self.values) <= set(self.data.static)

    @property
    def is_counted(self) -> bool:
        return not self.time.columns or self.time.format == "counter"

    def read_stamps(self) -> Stamps:
        """The times as written. Rows that have none are dropped."""
        if not self.time.columns:
            return Stamps(np.zeros(len(self.rows), np.int64))
        main = self.log.tables["data"].time
        stamps = read_times(self.rows, self.time, order_of(main.format if main else None), self.log)
        if not (lost := stamps.ticks == NAT).any():
            return stamps
        if (valued := lost & ~self.is_blank()).any():
            self.log.set_aside(self.rows, valued, *self._explain_unreadable(valued))
        if valued.mean() >= 0.5 or lost.all():
            self.log.refuse(*([] if valued.any() else [f"{self.file} has no row with a time."]))
        if (empty := lost & ~valued).any():
            self.log.note(
                "repair",
                f"Left out {count(empty.sum(), 'row')} with no time and no value ({cite(self.rows, empty)}).",
            )
        self.keep(~lost)
        return stamps.select(~lost)

    def read_row_times(self, known: Calendar | None, main: Calendar | None) -> RowTimes:
        """`known` is this table's calendar from a stored layout, and `main` the panel's, if it has one yet."""
        stamps = self.read_stamps()
        if stamps.periods is not None and len(np.unique(stamps.periods)) > 1:
            freq = self.data.freq if self.key == "data" else None
            chosen = choose_period(stamps, known.freq if known else freq, self.rows, self.log)
            self.keep(chosen)
            stamps = stamps.select(chosen)
        if not (is_named := has_series(self.rows, self.keys, self.log)).all():
            self.keep(is_named)
            stamps = stamps.select(is_named)
        self.rows["__series"] = name_series(self.rows, self.keys, self.log)
        if self.is_counted:
            ticks = stamps.ticks if self.time.columns else self._number_rows()
            return RowTimes(ticks, ticks, None)

        guide = known or main
        zone = self.data.timezone or (guide.timezone if guide else None)
        if (
            guide
            and guide.observed_until
            and guide.is_intraday
            and not guide.timezone
            and stamps.offsets is None
        ):
            zone = None  # its steps were numbered on the clock as written, and keep their numbers
        daily = not known.is_intraday if known else is_daily(stamps.ticks)
        if daily and zone is None:
            is_first_read = known is None and (self.key != "data" or main is None)
            stamps = self._with_local_dates(stamps, is_first_read)
        if stamps.offsets is not None:
            if guide and guide.is_intraday and zone is None and not daily:
                self.log.refuse(
                    f"The times in {self.file} give an offset from UTC, and the study's other times do not. "
                    "Set data.timezone to the zone of those."
                )
            return place_offsets(stamps, zone, daily, self.rows, self.log)
        if daily:
            return RowTimes(stamps.ticks, stamps.ticks, None)

        files = self.rows["__file"].cat
        groups = (
            self.rows["__series"].cat.codes.to_numpy().astype(np.int64) * len(files.categories)
            + files.codes.to_numpy()
        )
        is_blank = self.is_blank()
        if zone is None and guide is None and (zone := find_zone(stamps, self.time, groups, is_blank)):
            self.log.note(
                "inferred",
                f"The file names no time zone, but its clocks change as those of {zone} do, so its times are "
                "shown in that zone. Set data.timezone if the place is another.",
            )
        if zone is None:
            return RowTimes(stamps.ticks, stamps.ticks, None)
        times = place_clocks(stamps, zone, self.time, groups, is_blank, self.rows, self.log)
        real = times.local != NAT
        self.keep(real)
        return times.select(real)

    def keep(self, mask: np.ndarray) -> None:
        if not mask.all():
            self.rows = self.rows[mask].reset_index(drop=True)

    def _with_local_dates(self, stamps: Stamps, is_first_read: bool) -> Stamps:
        """Days that were stamped at local midnight and written in UTC get their local dates back."""
        if stamps.offsets is not None and stamps.offsets.any():
            return stamps
        main = self.log.tables["data"].time
        if self.key == "future" and main and main.midnight_offset:
            self.time.midnight_offset = main.midnight_offset
        elif is_first_read and self.time.midnight_offset is None:
            self.time.midnight_offset = find_midnight_offset(stamps.ticks, is_utc=stamps.offsets is not None)
        if self.time.midnight_offset is None:
            return stamps
        ticks = to_local_dates(stamps.ticks, self.time.midnight_offset)
        if (moved := ticks != stamps.ticks).any():
            example = stamps.ticks[moved][-1:]
            self.log.note(
                "warning",
                f"The times in {self.file} look like local midnights written in UTC, so {as_times(example)[0]} is "
                f"read as {as_times(ticks[moved][-1:])[0].date()}, {-example[0] % DAY / HOUR:g} hours ahead. "
                "To keep the dates as written, set data.timezone to UTC.",
            )
        return replace(stamps, ticks=ticks)

    def _explain_unreadable(self, where: np.ndarray) -> tuple[str, str]:
        names = list(self.time.columns.values())
        written = {
            row: " ".join(map(as_written, self.rows.loc[row, names])).strip()
            for row in np.flatnonzero(where)[:5]
        }
        cure = "Correct or remove them, or set data.date_format."
        if where.mean() >= 0.5:
            cure = (
                'Set data.date_format to its format, such as "%y-%m", or data.time to another column, '
                "or to row to take the rows in order."
            )
        places = cite(self.rows, where, written)
        return (
            f"The time in {quote_all(names)} cannot be read in {count(where.sum(), 'row')} ({places}).",
            cure,
        )

    def _find_time(self) -> TimeFormat:
        data, names = self.data, self.table.column_names
        main = self.log.tables["data"].time
        if data.time == ROW_ORDER or self.is_timeless:
            return TimeFormat()
        is_main = self.key == "data"
        if data.time and set(data.time) <= set(names):
            parts = assign_parts(self.table, data.time, self.log)
        else:
            parts = find_parts(self.table, {*data.target, *self.log.series}, self.log)
        if not parts:
            self.log.refuse(
                f"{self.file} has no column that looks like a time, among {quote_all(own_names(names), 30)}. "
                + (
                    "Name it in data.time, with data.date_format if it is unusual; or set data.time to a "
                    "column that counts the steps, or to row to take the rows in order."
                    if is_main
                    else "Give it one, named as in the data."
                )
            )
        # The other files take the data's format only as a tie-break, unless they share its columns.
        shares = is_main or (main is not None and main.columns == parts)
        is_counter = not is_main and shares and main is not None and main.format == "counter"
        if is_counter:
            return TimeFormat(columns=parts, format="counter")
        return TimeFormat(columns=parts, format=data.date_format if shares else None)

    def is_blank(self) -> np.ndarray:
        """Which rows have no target; or, in a file of inputs, no value at all."""
        is_data = self.key == "data"
        if is_data and self.data.counted:
            return np.zeros(len(self.rows), bool)
        names = [name for name in self.values if not is_data or name in self.data.target]
        return self.rows[names].isna().all(axis=1).to_numpy() if names else np.zeros(len(self.rows), bool)

    def _number_rows(self) -> np.ndarray:
        """Series of different lengths are taken to end together, so that one cutoff serves them all."""
        series = self.rows["__series"].cat.codes.to_numpy()
        lengths = np.bincount(series, ~self.rows["__test"].to_numpy()).astype(np.int64)
        return pd.Series(series).groupby(series).cumcount().to_numpy() + (lengths.max() - lengths)[series]
