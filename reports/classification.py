"""What the page says of a classifier."""

from typing import Any

import numpy as np
import pandas as pd

from nightcast.reports.diagnostics import draw_confusion
from nightcast.reports.gallery import Gallery
from nightcast.reports.published import Published

MOST_CLASSES = 12  # that a phone can show across


def describe_classes(run: Published, gallery: Gallery) -> dict[str, Any]:
    rows = run.read("backtest.parquet", ("model", "==", run.selected), columns=["actual", "predicted"])
    pairs = rows.value_counts().rename("rows").reset_index()
    wrong = pairs["actual"] != pairs["predicted"]
    classes = pd.DataFrame(
        {
            "rows": pairs.groupby("actual")["rows"].sum(),
            "named": pairs.groupby("predicted")["rows"].sum(),
            "right": pairs[~wrong].set_index("actual")["rows"],
        }
    ).fillna(0)
    classes = classes.sort_index().sort_values("rows", ascending=False, kind="stable")
    classes = classes.assign(
        number=np.arange(1, len(classes) + 1),
        recall=classes["right"] / classes["rows"],
        precision=classes["right"] / classes["named"],
        f1=2 * classes["right"] / (classes["rows"] + classes["named"]),
    )

    shown = classes.index[:MOST_CLASSES]
    among = pairs[pairs["actual"].isin(shown) & pairs["predicted"].isin(shown)]
    counts = among.pivot(index="actual", columns="predicted", values="rows")
    counts = counts.reindex(index=shown, columns=shown)
    caption = (
        "Test rows. Those on the diagonal were labelled correctly. "
        "Classes are numbered as in the table below."
    )
    if len(classes) > len(shown):
        caption += f" Only the {len(shown)} commonest of {len(classes):,} classes are shown."
    with gallery.plot("confusion", "Confusion matrix", caption) as axes:
        draw_confusion(axes, counts.fillna(0).astype(int))
    return {"classes": classes.reset_index(names="class"), "mistakes": pairs[wrong]}
