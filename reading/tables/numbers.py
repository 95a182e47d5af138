"""Read numbers as people write them: 1,234.5, 1.234,5, $12, (12), 12%, 1.2K."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.tables.vocabulary import CURRENCY, MISSING, SPACES, shape

SAMPLE = 2000
POWERS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9, "T": 12}
# Signs and brackets may stand on either side of a currency, as in -$5, $-5, ($5) and $(5).
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<before>(?:{CURRENCY}|%)?) ?(?P<inner>[(+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?)(?P<exponent>(?:[eE][+-]?\d{1,3})?)"
    rf" ?(?P<power>(?:{'|'.join(POWERS)})?)(?P<close>[)-]?)"
    rf" ?(?P<after>(?:{CURRENCY}|[%‰]|°[CF]?|℃)?)(?P<end>[)-]?)$"
)


def _digits(decimal: str) -> str:
    """A pattern for digits with this decimal mark, grouped in threes, or in twos as in India."""
    group = "," if decimal == "." else r"\."
    threes = "|".join(rf"(?:{mark}\d{{3}})+" for mark in (group, "'", " "))
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{threes})|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"^(?:{whole})(?:[{decimal}]\d*)?$"


@dataclass(frozen=True)
class Marks:
    """What a column's cells say about its decimal mark."""

    certain: str | None = None
    doubtful: str | None = None  # a cell such as "1,234", which either mark can read
    has_hundreds: bool = False  # whether bare "987" stands beside it, as it would beside thousands


@dataclass(frozen=True)
class Numbers:
    values: pa.ChunkedArray
    unreadable: np.ndarray
    spellings: tuple[str, ...] = ()  # of missing
    symbols: tuple[str, ...] = ()  # currency signs and units that were dropped
    powers: tuple[str, ...] = ()  # suffixes such as K and M that were applied

    @property
    def readable(self) -> int:
        return len(self.values) - self.values.null_count

    @property
    def has_many_unreadable(self) -> bool:
        """Slips are forgiven in 5% of the cells, or in three cells if that is at most a quarter of them."""
        unreadable = int(self.unreadable.sum())
        filled = unreadable + self.readable
        return unreadable > max(0.05 * filled, min(3, 0.25 * filled))


def sample(cells: pa.ChunkedArray, size: int = SAMPLE) -> pa.ChunkedArray:
    """Cells from all along a column. Taking from slices spares Arrow from joining its chunks."""
    if len(cells) <= size:
        return cells
    run = max(size // 20, 25)
    starts = np.linspace(0, len(cells) - run, size // run).astype(int)
    return pa.chunked_array(
        [chunk for start in starts for chunk in cells.slice(start, run).chunks], cells.type
    )


def sample_shape(cells: pa.ChunkedArray) -> str:
    """The commonest shape of a column's cells; "" if the sample holds nothing."""
    if pa.types.is_timestamp(cells.type):
        return "date"
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return "number"
    seen = Counter(filter(None, (shape(cell or "") for cell in sample(cells, 100).to_pylist())))
    return seen.most_common(1)[0][0] if seen else ""


def find_marks(cells: pa.ChunkedArray) -> Marks:
    seen = sample(cells)
    if len(seen) < len(cells) and not _matches(seen, "[.,]").any():
        if _cast(cells, pa.int64()) is not None:
            return Marks()
        # The sample missed the few cells that have a mark.
        marked = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
        seen = pa.chunked_array([*seen.chunks, *sample(marked).chunks], cells.type)
    if _matches(seen, r"^-?[\d.,]*$").all():
        digits = pc.utf8_ltrim(seen, "-").filter(_matches(seen, r"\d"))
    else:
        digits = pc.struct_field(pc.extract_regex(_tidy(seen), _PARTS), "digits").drop_null()

    suits_point, suits_comma = _matches(digits, _digits(".")), _matches(digits, _digits(","))
    only_point, only_comma = np.sum(suits_point & ~suits_comma), np.sum(suits_comma & ~suits_point)
    if only_point or only_comma:
        return Marks(certain="." if only_point >= only_comma else ",")
    doubtful = digits.filter(suits_point & _matches(digits, "[.,]"))
    if not len(doubtful):
        return Marks()
    # 987 is a likely neighbour of 1,234 or 12,345 as thousands, but of 123,456 as decimals.
    is_mostly_short = _matches(doubtful, r"^\d\d?[.,]").mean() > 0.5
    has_hundreds = is_mostly_short and _matches(digits, r"^\d{3}$").any()
    return Marks(doubtful=doubtful[0].as_py(), has_hundreds=bool(has_hundreds))


def read_numbers(cells: pa.ChunkedArray, decimal: str, markers: list[str]) -> Numbers:
    """`markers` are the user's spellings of missing, in lower case."""
    for kind in (pa.int64(), pa.float64()) if decimal == "." else (pa.int64(),):
        if (values := _cast(cells, kind)) is not None:
            return Numbers(values, np.zeros(len(cells), bool))

    # Most cells of an untidy column are still plain, and need none of the slow patterns.
    plain = _matches(cells, rf"^-?\d+(?:[{decimal}]\d+)?$")
    numbers = np.full(len(cells), np.nan)
    plain_cells = cells.filter(plain)
    if decimal == ",":
        plain_cells = pc.replace_substring(plain_cells, ",", ".")
    numbers[plain] = plain_cells.cast(pa.float64()).to_numpy()

    # The others are parsed once for each distinct text.
    coded = cells.filter(~plain).cast(pa.large_string()).combine_chunks().dictionary_encode()
    text, codes = _tidy(coded.dictionary.cast(pa.string())), coded.indices.to_numpy()
    missing = _array(pc.is_in(pc.utf8_lower(text), pa.array([*MISSING, *markers])))
    parsed, symbols, powers = _parse(text, decimal)
    parsed[missing] = np.nan
    numbers[~plain] = parsed[codes]
    unreadable = np.zeros(len(cells), bool)
    unreadable[~plain] = (np.isnan(parsed) & ~missing)[codes]
    spellings = tuple(filter(None, pc.unique(text.filter(missing)).to_pylist()))
    return Numbers(
        pa.chunked_array([pa.array(numbers, from_pandas=True)]), unreadable, spellings, symbols, powers
    )


def _parse(text: pa.Array, decimal: str) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
    """The values, NaN where unreadable; then the symbols and the powers that they were written with."""
    found = pc.extract_regex(text, _PARTS)
    part = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
    signs = pc.binary_join_element_wise(
        *(part[name] for name in ("open", "sign", "inner", "close", "end")), ""
    )
    readable = _matches(part["digits"], _digits(decimal)) & _matches(part["digits"], r"\d")
    readable &= _array(pc.is_in(signs, pa.array(["", "+", "-", "()"])))
    readable &= _matches(part["exponent"], "^$") | _matches(part["power"], "^$")

    digits = pc.replace_substring(
        pc.replace_substring_regex(part["digits"], rf"[^\d{decimal}]", ""), ",", "."
    )
    # Writing 1.1K as 1.1e3 gives the float nearest to 1100, which multiplying does not.
    exponents = pa.array([f"e{power}" for power in POWERS.values()])
    power = exponents.take(pc.index_in(part["power"], pa.array(POWERS)))
    spelled = pc.binary_join_element_wise(digits, part["exponent"], power.fill_null(""), "")
    values = np.full(len(text), np.nan)
    values[readable] = _array(spelled.filter(readable).cast(pa.float64()))
    values[_matches(text, r"(?i)^\+?(inf|infinity|∞)$")] = np.inf
    values[_matches(text, r"(?i)^-(inf|infinity|∞)$")] = -np.inf
    values[_matches(signs, r"[(-]")] *= -1

    def distinct(name: str) -> set[str]:
        return set(pc.unique(part[name].filter(readable)).to_pylist()) - {""}

    symbols = distinct("before") | distinct("after")
    return values, tuple(sorted(symbols)), tuple(sorted(distinct("power")))


def _tidy(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    # The normal form has plain digits for full-width ones, and plain spaces for no-break ones.
    cells = pc.utf8_trim(pc.utf8_normalize(cells, "NFKC"), SPACES)
    for pattern, plain in (
        ("^[−–](.)", r"-\1"),
        ("[’ʼ]", "'"),
        ("^(?:'|=\")(.+?)[\"']?$", r"\1"),  # spreadsheets guard text as '12 or ="12"
        (r"(\d[.,])[-–—]+", r"\1"),  # 12,- is a price with no cents, and not negative
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    return cells


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The column as plain numbers, with blanks missing, or None if any cell is something else."""
    try:
        # A failing cast is slow, so a sample goes first.
        for part in (sample(cells), cells):
            blank = pc.equal(pc.binary_length(part), 0)
            values = (pc.if_else(blank, None, part) if pc.any(blank).as_py() else part).cast(kind)
    except pa.ArrowInvalid:
        return None
    return values


def _matches(cells: pa.ChunkedArray | pa.Array, pattern: str) -> np.ndarray:
    return _array(pc.match_substring_regex(cells, pattern))


def _array(values: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)
