"""Give each column its type: numbers, times, truth values or text."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, cite, count, quote, quote_all
from nightcast.reading.tables.locales import suggests_decimal_comma
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.numbers import Numbers, find_marks, read_numbers, sample, sample_shape
from nightcast.reading.tables.vocabulary import (
    CURRENCY,
    FALSE,
    MISSING_TEXT,
    SPACES,
    TRUE,
    is_time_name,
    name_key,
    names_time,
)
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Kind, TableFormat


def declared_missing(data: DataSpec, name: str) -> tuple[float | str, ...] | None:
    """What `data.missing_values` lists for a column; None if it says nothing."""
    if not isinstance(data.missing_values, dict):
        return data.missing_values
    return next(
        (marks for key, marks in data.missing_values.items() if name_key(key) == name_key(name)), None
    )


@dataclass
class ColumnParser:
    """Types one table's columns, and records its decisions in `form`, which may hold an earlier night's."""

    table: pa.Table
    data: DataSpec
    form: TableFormat
    log: IngestLog

    def __post_init__(self) -> None:
        # A column that only some of the files have is blank in the others.
        self.table = pa.table(
            {
                name: cells.fill_null("") if cells.type == pa.string() else cells
                for name, cells in zip(self.table.column_names, self.table.columns, strict=True)
            }
        )
        self.shapes = {name: sample_shape(self.table[name]) for name in own_names(self.table.column_names)}
        self.marks = {
            name: find_marks(self.table[name]) for name in self.shapes if self._may_be_numbers(name)
        }
        # A decimal mark on which all the clear columns agree serves the doubtful ones.
        known = {marks.certain for name, marks in self.marks.items() if not self._is_time(name)}
        known = {*known, *self.form.decimals.values()} - {None}
        self.shared_mark = known.pop() if len(known) == 1 else None

    def parse(self) -> pa.Table:
        columns = {name: self.table[name] for name in self.table.column_names}
        for name in own_names(columns):
            columns[name], kind = self._parse_column(name)
            if name in self.data.roles and columns[name].null_count < len(self.table):
                self.form.kinds[name] = kind
        return pa.table(columns)

    def _may_be_numbers(self, name: str) -> bool:
        if self.table[name].type != pa.string() or name in self.log.series:
            return False
        return self.shapes[name] in ("number", "") or name in self.data.roles

    def _parse_column(self, name: str) -> tuple[pa.ChunkedArray, Kind]:
        cells, earlier = self.table[name], self.form.kinds.get(name)
        if name in self.log.series:
            return _categories(cells.cast(pa.string()), [""]), "text"
        if self._is_time(name) and self._must_stay_text(name):
            return _text(cells.cast(pa.string()), [""]), "text"
        if pa.types.is_timestamp(cells.type):
            return cells, "time"
        if cells.type != pa.string() and earlier != "text":
            return self._without_markers(name, cells), "number"

        cells = cells.cast(pa.string())
        if self.shapes[name] == "date" and name not in self.data.roles and (times := _iso_times(cells)):
            return times, "time"
        if name in self.marks and earlier != "text" and (numbers := self._numbers(name, earlier)):
            return self._without_markers(name, numbers), "number"
        text = _text(cells, [*MISSING_TEXT, *self._missing_spellings(name)])
        if name in self.data.roles and earlier != "text":
            is_truth = pc.is_in(pc.utf8_lower(text), pa.array([*TRUE, *FALSE, "0", "1", None])).to_numpy()
            if is_truth.all():
                return text, "boolean"
            if earlier == "boolean":
                self.log.problems.append(
                    f"Column {quote(name)} held true or false, but not now "
                    f"({cite(self.table, ~is_truth, cells)}). Correct those cells."
                )
        return text, "text"

    def _numbers(self, name: str, earlier: Kind | None) -> pa.ChunkedArray | None:
        """The column as numbers, or None if it is better left as text."""
        decimal = self._decimal(name)
        if decimal is None and name not in self.data.roles:
            self.log.note("warning", f"{self._explain_doubt(name)} Until then it is text.")
            return None
        numbers = read_numbers(self.table[name], decimal or ".", self._missing_spellings(name))
        if numbers.has_many_unreadable or (numbers.unreadable.any() and self._is_time(name)):
            return self._handle_unreadable(name, numbers, earlier)
        if decimal is None:
            self.log.problems.append(self._explain_doubt(name))
        self._report(name, numbers, decimal)
        return numbers.values

    def _handle_unreadable(self, name: str, numbers: Numbers, earlier: Kind | None) -> pa.ChunkedArray | None:
        """Too many cells are not numbers: the column is text (None), or else numbers with a problem."""
        is_mostly_numbers = numbers.readable > numbers.unreadable.sum()
        is_only_target = self.data.target == (name,)
        if self.log.is_lenient and earlier == "number" and (is_mostly_numbers or not is_only_target):
            text = f"Column {quote(name)} has cells that are not numbers."
            self.log.go_without(name, text, self._explain_text(name, numbers))
            return numbers.values
        may_be_text_target = name in self.data.target and earlier != "boolean"
        if may_be_text_target and (numbers.readable or not _is_boolean(self.table[name])):
            self.log.text_targets.append(self._explain_text(name, numbers))
            return None
        should_be_numbers = is_mostly_numbers or earlier == "number" or self.shapes[name] == "number"
        if name in self.data.roles and should_be_numbers:
            self.log.problems.append(self._explain_text(name, numbers))
            return numbers.values
        if is_mostly_numbers and not self._is_time(name):
            self.log.note("warning", self._explain_text(name, numbers))
        return None

    def _decimal(self, name: str) -> str | None:
        """The column's decimal mark, or None if nothing decides between two readings."""
        marks = self.marks[name]
        decimal = self.data.decimal or self.form.decimals.get(name) or marks.certain
        if not marks.certain and not marks.doubtful:
            return decimal or "."
        decimal = decimal or self.shared_mark or ("." if self._is_point_safe(name) else None)
        if decimal and name in self.data.roles:
            self.form.decimals[name] = decimal
        return decimal

    def _is_point_safe(self, name: str) -> bool:
        """Whether a column of cells like 1.234, or like 1,234, can be read the English way without asking."""
        if self.form.delimiter not in (",", "\t", "|", None):
            return False
        if suggests_decimal_comma(self.table, name, self.shapes):
            return False
        # Bare hundreds such as 987 beside those cells suggest that their mark groups thousands.
        marks = self.marks[name]
        return marks.has_hundreds if "," in (marks.doubtful or "") else not marks.has_hundreds

    def _report(self, name: str, numbers: Numbers, decimal: str | None) -> None:
        column, cells = f"Column {quote(name)}", self.table[name]
        if numbers.unreadable.any():
            self.log.note(
                "repair",
                f"{column}: {count(numbers.unreadable.sum(), 'unreadable cell')} became missing "
                f"({cite(self.table, numbers.unreadable, cells)}).",
            )
        if self.data.roles and name not in self.data.roles:
            return
        if len([symbol for symbol in numbers.symbols if re.fullmatch(CURRENCY, symbol)]) > 1:
            where = pc.match_substring(cells, numbers.symbols[-1]).to_numpy()
            self.log.problems.append(
                f"{column} mixes the currencies {quote_all(numbers.symbols)} "
                f"({cite(self.table, where, cells)}). Convert them to one."
            )
        doubtful, readings = self.marks[name].doubtful, []
        if decimal == "," and not doubtful:
            readings.append("decimal commas")
        if decimal and doubtful and not self.data.decimal:
            readings.append(f"{quote(decimal)} as the decimal mark in {quote(doubtful)}")
        if numbers.symbols:
            readings.append(f"{quote_all(numbers.symbols)} dropped")
        if numbers.powers:
            readings.append(f"{quote_all(numbers.powers)} as powers of a thousand")
        if numbers.spellings:
            readings.append(f"{quote_all(numbers.spellings)} as missing")
        if readings:
            self.log.note("inferred", f"{column} was read with {'; '.join(readings)}.")

    def _explain_doubt(self, name: str) -> str:
        cells = self.table[name]
        where = pc.match_substring(cells, self.marks[name].doubtful).to_numpy()
        return (
            f"Column {quote(name)} can be read in two ways ({cite(self.table, where, cells)}): the mark may "
            'separate thousands or decimals. Set data.decimal to "." or ",".'
        )

    def _explain_text(self, name: str, numbers: Numbers) -> str:
        return (
            f"Column {quote(name)} has {count(numbers.unreadable.sum(), 'cell')} that cannot be read as "
            f"numbers ({cite(self.table, numbers.unreadable, self.table[name])}). Correct them, list them "
            "in data.missing_values if they mean missing, or set data.decimal if the decimal mark is the "
            "cause."
        )

    def _without_markers(self, name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """The numbers, with NaN and those in `data.missing_values` made missing."""
        if pa.types.is_floating(values.type) and pc.any(unknown := pc.is_nan(values)).as_py():
            values = pc.if_else(unknown, None, values)
        declared = pa.chunked_array([self._missing_spellings(name)], pa.string())
        if not len(declared) or self._is_time(name):
            return values
        markers = read_numbers(declared, ".", []).values.drop_null().to_numpy()
        marked = np.isin(values.to_numpy(), markers)
        if marked.any() and (name in self.data.roles or not self.data.roles):
            self.log.note(
                "repair",
                f"Column {quote(name)}: {count(marked.sum(), 'value')} in "
                "data.missing_values became missing.",
            )
        return pc.if_else(marked, None, values)

    def _missing_spellings(self, name: str) -> list[str]:
        """The column's `data.missing_values`, as lower-case text."""
        declared = declared_missing(self.data, name) or ()
        return [
            mark.strip().lower() if isinstance(mark, str) else repr(mark).removesuffix(".0")
            for mark in declared
        ]

    def _is_time(self, name: str) -> bool:
        stored = self.form.time.columns.values() if self.form.time else ()
        return (
            name in self.data.time or name in stored or (is_time_name(name) and name not in self.data.roles)
        )

    def _must_stay_text(self, name: str) -> bool:
        """Whether typing could lose what the time parser needs: a format's zeros, or the 0 of 2020.10."""
        if self.table[name].type != pa.string():
            return False
        if "%" in (self.data.date_format or ""):
            return name in self.data.time or names_time(name)
        with_zeros = r"^(\d{4}\.\d\d|\d\d?\.\d{4}|0\d{7})$"  # 2020.10, 10.2020 or 01312020
        return pc.all(pc.match_substring_regex(sample(self.table[name]), with_zeros)).as_py()


def _text(cells: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    return _categories(cells, missing).cast(pa.string())


def _categories(cells: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    """Trimmed text, worked out once for each distinct cell."""
    coded = cells.dictionary_encode()
    distinct = coded.chunks[-1].dictionary if coded.num_chunks else pa.array([], pa.string())
    words = pc.utf8_trim(distinct, SPACES)
    if not pc.all(pc.string_is_ascii(words)).as_py():
        words = pa.array([unicodedata.normalize("NFC", word) for word in words.to_pylist()], pa.string())
    is_missing = pc.is_in(pc.utf8_lower(words), pa.array(missing))
    tidy = pc.if_else(is_missing, None, words).dictionary_encode()
    return pa.chunked_array([tidy.take(chunk.indices) for chunk in coded.chunks], tidy.type)


def _is_boolean(cells: pa.ChunkedArray) -> bool:
    words = pc.unique(pc.utf8_lower(_text(cells, list(MISSING_TEXT))))
    return set(words.to_pylist()) <= {*TRUE, *FALSE, None}


def _iso_times(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The fast path: ISO times that all give no offset, or are all in UTC."""
    first = cells[0].as_py()
    utc_suffix = next((suffix for suffix in ("Z", "+00:00") if first.endswith(suffix)), None)
    kind = pa.timestamp("us", "UTC" if utc_suffix else None)
    try:
        # A failing cast is slow, so a sample goes first.
        sample(cells).cast(kind)
        if utc_suffix and not pc.all(pc.ends_with(cells, utc_suffix)).as_py():
            return None
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
