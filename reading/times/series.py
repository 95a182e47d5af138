"""Name each row's series, and work out what would explain rows that share a time."""

import shlex
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from nightcast.reading.log import IngestLog, cite, quote, quote_all
from nightcast.reading.tables.vocabulary import names_time

HINT_ROWS = 200_000


def name_series(rows: pd.DataFrame, keys: list[str], log: IngestLog) -> pd.Categorical:
    """The keys' values joined with "/", as categories in alphabetical order."""
    codes, labels = np.zeros(len(rows), np.int64), [""]
    for position, key in enumerate(keys):
        own, values = rows[key].cat.codes.to_numpy().astype(np.int64), rows[key].cat.categories
        if (own < 0).any():
            log.refuse(
                f"Column {quote(key)} (data.series) is empty in places ({cite(rows, own < 0)}). Fill it in."
            )
        texts = values.tolist()
        if position == 0:
            codes, labels = own, texts
        else:
            codes, pairs = pd.factorize(codes * len(texts) + own)
            labels = [f"{labels[pair // len(texts)]}/{texts[pair % len(texts)]}" for pair in pairs.tolist()]
    index = pd.Index(labels, dtype="str")
    if index.has_duplicates:
        log.refuse(
            f'Two series would both be called {quote(index[index.duplicated()][0])}. Remove the "/" from one.'
        )
    if (alike := index.str.casefold().duplicated(keep=False)).any():
        log.note(
            "warning",
            f"These series differ only in letter case, and were kept apart: {quote_all(index[alike])}.",
        )
    ordered = index.sort_values()
    return pd.Categorical.from_codes(ordered.get_indexer(index)[codes], ordered, validate=False)


def explain_repeats(table: pa.Table, rows: pd.DataFrame, spare: list[str], series: tuple[str, ...]) -> str:
    """Suggest the `spare` columns of `table` that tell apart the `rows` with the same series and time."""
    rows = rows[rows.duplicated(["__series", "__tick"], keep=False)].head(HINT_ROWS)
    spare = [name for name in spare if table[name].type in (pa.string(), pa.int64())]
    cells = table.select(spare[:30]).take(rows["__row"].to_numpy()).to_pandas()
    # A label recurs from time to time; a measurement or a row number hardly does.
    labels = [name for name in cells if 1 < cells[name].nunique() <= len(cells) / 2]
    labels = sorted(labels, key=lambda name: (cells[name].dtype.kind in "if", cells[name].nunique()))[:8]
    cells["__group"] = rows.groupby(["__series", "__tick"], observed=True).ngroup().to_numpy()
    for size in (1, 2, 3):
        for names in combinations(labels, size):
            if cells.duplicated(["__group", *names]).mean() <= 0.002:
                keys = [*series, *(name for name in table.column_names if name in names)]
                options = shlex.join(word for key in keys for word in ("--series", key))
                hint = (
                    f"{quote_all(names)} tells them apart: set data.series to [{', '.join(keys)}] ({options})"
                )
                return hint + (
                    ", or add it to data.time if it is part of the time" if names_time(names[0]) else ""
                )
    return ""
