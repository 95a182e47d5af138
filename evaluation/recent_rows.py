"""Put the stored history in front of a file of recent rows, so that a few of them are enough."""

import numpy as np
import pandas as pd

from nightcast.models.grid import observed_ends
from nightcast.schemas.panel import columns, list_series
from nightcast.schemas.reading import Note
from nightcast.store.tables import drop_unused_categories

# A file in which most values differ from the stored ones by more than this is about something else.
SAME_WITHIN = 0.05


def with_earlier_rows(recent: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """The recent rows, after the stored ones of each series that they overlap or follow without a break."""
    recent, stored = recent.astype({"series": str}), stored.astype({"series": str})
    targets = [label for label in columns(recent.columns, "target") if label in stored]
    first_recent = recent.groupby("series")["step"].min()
    last_stored = stored.dropna(subset=targets, how="all").groupby("series")["step"].max()
    joins = first_recent <= last_stored.reindex(first_recent.index) + 1

    both = recent.merge(stored, on=["series", "step"], suffixes=("", " stored"))
    for label in targets:
        pairs = both.dropna(subset=[label, f"{label} stored"])
        differs = pd.Series(
            ~np.isclose(pairs[label], pairs[f"{label} stored"], rtol=SAME_WITHIN), pairs.index
        )
        joins &= differs.groupby(pairs["series"]).mean().reindex(joins.index).fillna(0) <= 0.5

    earlier = stored[stored["step"] < stored["series"].map(first_recent[joins])]
    rows = pd.concat([earlier.reindex(columns=recent.columns), recent]).sort_values(["series", "step"])
    text = ["series", *recent.select_dtypes("category")]
    return drop_unused_categories(rows.astype(dict.fromkeys(text, "category")).reset_index(drop=True))


def note_short_series(rows: pd.DataFrame, steps_read: int, complete: set[str]) -> list[Note]:
    """`complete` names the series that have every row that the model was trained with."""
    firsts, lasts = observed_ends(rows)
    names = rows["series"].iloc[firsts[lasts - firsts + 1 < steps_read]].astype(str)
    if not (short := [name for name in names if name not in complete]):
        return []
    whose = f" of {list_series(short)}" if short != [""] else ""
    text = (
        f"The model reads up to {steps_read:,} steps, and the rows{whose} are fewer and do not continue the "
        "stored history. With more of them the forecast may differ."
    )
    return [Note(kind="warning", text=text)]
