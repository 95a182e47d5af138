"""Name each row's series."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, quote, quote_all


def has_series(rows: pd.DataFrame, keys: list[str], log: IngestLog) -> np.ndarray:
    """Which rows name their series."""
    is_named = np.ones(len(rows), bool)
    for key in keys:
        if (is_empty := rows[key].isna().to_numpy()).any():
            text = f"Column {quote(key)} (data.series) is empty in places ({cite(rows, is_empty)})."
            if not log.set_aside(rows, is_empty, text, "Fill it in."):
                log.refuse()
            is_named &= ~is_empty
    return is_named


def name_series(rows: pd.DataFrame, keys: list[str], log: IngestLog) -> pd.Categorical:
    """The keys' values joined with "/", as categories in alphabetical order."""
    codes, labels = np.zeros(len(rows), np.int64), [""]
    for position, key in enumerate(keys):
        own, values = rows[key].cat.codes.to_numpy().astype(np.int64), rows[key].cat.categories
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
    if len(keys) > 1 and tuple(keys) == log.series and (unclear := index.str.count("/") >= len(keys)).any():
        firsts = np.unique(codes, return_index=True)[1][unclear]
        log.series_parts |= dict(
            zip(index[unclear], map(tuple, rows[keys].take(firsts).to_numpy()), strict=True)
        )
    ordered = index.sort_values()
    return pd.Categorical.from_codes(ordered.get_indexer(index)[codes], ordered, validate=False)
