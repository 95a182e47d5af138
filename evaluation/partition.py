"""Check a table of labelled rows, and divide it into training, validation and test rows."""

import numpy as np
import pandas as pd

from nightcast.reading.checks.values import value_problems
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import column, name_of
from nightcast.schemas.reading import Note
from nightcast.schemas.study import Boundary, SplitSpec, Steps

DEFAULT_SHARE = 0.2
MOST_CLASSES = 200
GIVEAWAY = 0.99


def divide_rows(
    rows: pd.DataFrame, data: DataSpec, split: SplitSpec, seed: int
) -> tuple[pd.DataFrame, list[Note]]:
    """The inputs, with row, part and label. Each part keeps each class's share."""
    if split.start or split.end or split.stride:
        raise InputError(
            "split.start, end and stride are about time, and classification has none. Remove them."
        )
    target = data.target[0]
    notes: list[Note] = []
    rows["__row"] = rows.groupby("__test").cumcount()
    if unlabelled := int(rows[target].isna().sum()):
        notes.append(Note(kind="repair", text=f'{unlabelled:,} rows with no "{target}" are left out.'))
        rows = rows[rows[target].notna()]
    labels = rows[target].map(
        lambda value: str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    )
    if not 2 <= (classes := labels[~rows["__test"]].nunique()) <= MOST_CLASSES:
        raise InputError(
            f'"{target}" has {classes:,} different values, and classification takes 2 to {MOST_CLASSES}. '
            'Check data.target; to predict a number over time, use "task: forecast".'
        )

    rng = np.random.default_rng(seed)
    part = pd.Series(np.where(rows["__test"], "test", "train"), rows.index)
    if not data.test_path:
        part[_stratified(labels, "test", split.test, rng)] = "test"
    part[_stratified(labels[part == "train"], "validation", split.validation, rng)] = "validation"
    if not (part == "test").any():
        raise InputError("No row is left to test on. Give more rows of each class, or raise split.test.")

    names = [*data.past, *data.known, *data.static] or _usable(rows[part == "train"], target, notes)
    as_inputs = data.model_copy(update={"target": (), "past": tuple(names), "known": (), "static": ()})
    if problems := value_problems(rows, as_inputs):
        raise InputError("\n".join(problems))
    inputs = pd.DataFrame({column("past", name): _typed(rows[name]) for name in names})
    notes += _giveaways(inputs[part == "train"], labels[part == "train"])
    return inputs.assign(row=rows["__row"], part=part, label=labels), notes


def _stratified(labels: pd.Series, key: str, size: Boundary, rng: np.random.Generator) -> pd.Index:
    if isinstance(size, str):
        raise InputError(f'split.{key}: classification takes a count of rows or a fraction, not "{size}".')
    wanted = DEFAULT_SHARE if size is None else size.steps if isinstance(size, Steps) else size
    count = round(wanted * len(labels)) if isinstance(wanted, float) else wanted
    shuffled = labels.iloc[rng.permutation(len(labels))]
    by_class = shuffled.groupby(shuffled)
    # Each row's place within its class, from 0 to 1. A class's last row always stays to be learned from.
    place, total = by_class.cumcount(), by_class.transform("size")
    spare = ((place + 0.5) / total)[place < total - 1]
    if size is not None and count > len(spare):
        raise InputError(
            f"split.{key} asks for {count:,} of {len(labels):,} rows, leaving too few to train on. Lower it."
        )
    return spare.sort_values(kind="stable").index[:count]


def _usable(rows: pd.DataFrame, target: str, notes: list[Note]) -> list[str]:
    """Every other column, but those that only number or name the rows."""
    names = []
    for name in (name for name in rows if name != target and not name.startswith("__")):
        values = rows[name].dropna()
        if pd.api.types.is_numeric_dtype(values):
            names_rows = len(values) > 10 and (values - rows["__line"]).nunique() == 1
        else:
            names_rows = values.nunique() > max(0.9 * len(values), 10)
        if names_rows or values.empty:
            why = "is empty" if values.empty else "only tells rows apart"
            notes.append(Note(kind="inferred", text=f'"{name}" {why}, so it is not an input.'))
        else:
            names.append(name)
    if not names:
        raise InputError(f'There is no column besides "{target}" to classify from.')
    return names


def _typed(values: pd.Series) -> pd.Series:
    numeric = pd.api.types.is_numeric_dtype(values)
    return values.astype(float) if numeric else values.astype("str").astype("category")


def _giveaways(inputs: pd.DataFrame, labels: pd.Series) -> list[Note]:
    """Columns from which alone a small tree, fitted to half the rows, labels the other half."""
    from sklearn.tree import DecisionTreeClassifier

    notes = []
    inputs, labels = inputs.iloc[:20_000], labels.iloc[:20_000].to_numpy()
    guessing = 1 - pd.Series(labels).value_counts(normalize=True).iloc[0]
    for label in inputs if len(inputs) >= 20 else []:
        values = inputs[label].cat.codes if inputs[label].dtype == "category" else inputs[label]
        x = values.to_numpy(float)[:, None]
        tree = DecisionTreeClassifier(max_leaf_nodes=4 * len(set(labels)), random_state=0)
        tree.fit(x[::2], labels[::2])
        if 1 - tree.score(x[1::2], labels[1::2]) <= (1 - GIVEAWAY) * guessing:
            text = (
                f'"{name_of(label)}" alone gives the label away. If it is not known in advance, list the '
                "inputs without it in data.past."
            )
            notes.append(Note(kind="warning", text=text))
    return notes
