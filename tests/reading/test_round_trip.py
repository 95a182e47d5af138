"""Write a random table in a random dialect and read it back: equal, or refused for a real doubt."""

import csv
import gzip
import io
import os
import random

import pandas as pd
import pytest

from nightcast.schemas.errors import InputError

CASES = int(os.environ.get("NIGHTCAST_ROUND_TRIPS", 60))
DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%m/%d/%y",
]
CLOCKS = [" %H:%M", " %H:%M:%S", " %I:%M %p"]
WORDS = {
    "cp1252": ["Zürich", "a, b", "c;d"],
    "cp949": ["서울", "부산 (남)"],
    "utf-8": ["São", '5" disk', "서울"],
}


def spell(value, places, decimal, group, unit):
    digits = f"{abs(value):,.{places}f}".translate({ord(","): group, ord("."): decimal})
    return ("-" if value < 0 else "") + unit.format(digits)


def write(rng):
    times = pd.date_range(
        pd.Timestamp("1995-01-01") + pd.Timedelta(days=rng.randrange(10_000)),
        periods=rng.choice([5, 12, 40, 150]),
        freq=(freq := rng.choice(["15min", "h", "D", "B", "W", "MS", "ME"])),
    )
    form = rng.choice(DATES) + (rng.choice(CLOCKS) if freq in ("15min", "h") else "")
    places, size = rng.randrange(5), rng.choice([1, 50, 3000, 10**7])
    values = [round(rng.uniform(-0.2, 1) * size, places) + 0.0 for _ in times]
    decimal = rng.choice(".,")
    style = (
        places,
        decimal,
        rng.choice(["", "", " ", ".,".replace(decimal, "")]),
        rng.choice(["{}", "{}", "${}", "{}%"]),
    )
    cells = [spell(value, *style) for value in values]
    if len(times) > 5 and rng.random() < 0.5:
        values[3], cells[3] = None, rng.choice(["", "NA", "null", "-", "?"])
    encoding = rng.choice(list(WORDS))
    columns = {
        rng.choice(["Date", "time", "when"]): list(times.strftime(form)),
        rng.choice(["y", "Y", " y "]): cells,
        "place": [rng.choice(WORDS[encoding]) for _ in times],
    }
    names = rng.sample(list(columns), 3)
    rows = list(zip(*(columns[name] for name in names), strict=True))
    rows = rng.choice([rows, rows[::-1], rng.sample(rows, len(rows))])
    above = rng.choice(
        [[], [], [["Monthly report"], []], [["# made by hand"]], [["Station", "12"], ["Unit", "kWh"]]]
    )
    below = rng.choice([[], [], [[], ["Source: the office"]], [["", "", ""]]])
    csv.writer(
        text := io.StringIO(),
        delimiter=rng.choice(",;\t"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([*above, names, *rows, *below])
    raw = text.getvalue().encode(rng.choice([encoding, "utf-8-sig", "utf-16"]))
    return gzip.compress(raw) if rng.random() < 0.1 else raw, times, values, form, cells, columns["place"]


def has_other_date_order(times, form):
    texts = times.strftime(form)
    others = {
        form.replace("%d", "%x").replace("%m", "%d").replace("%x", "%m"),
        form.replace("%m/%d/%y", "%y/%m/%d"),
    }
    return any(
        pd.to_datetime(texts, format=other, errors="coerce").notna().all() for other in others - {form}
    )


def has_other_decimal_mark(cells):
    digits = [cell.strip("-$%") for cell in cells if any(map(str.isdigit, cell))]
    return all(
        text.isdigit() or (text[-4:-3] in ".," and text[:-4].isdigit() and len(text) <= 7) for text in digits
    )


@pytest.mark.parametrize("seed", range(CASES))
def test_a_table_is_read_back_equal_or_refused_for_a_real_doubt(read, seed):
    raw, times, values, form, cells, places = write(random.Random(seed))
    try:
        result = read(raw, past="place")
    except InputError as error:
        doubts = {
            "data.date_format": has_other_date_order(times, form),
            "two ways": has_other_decimal_mark(cells),
        }
        assert any(is_real and cause in str(error) for cause, is_real in doubts.items()), error
    else:
        assert (list(result.panel["time"]), result["y"], result["place"]) == (list(times), values, places)
