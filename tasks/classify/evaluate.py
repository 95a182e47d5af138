"""Score classifiers, and select one on the validation rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from nightcast.models.significance import SIGNIFICANT
from nightcast.store.files import write_json
from nightcast.store.refs import Ref
from nightcast.tasks.classify.train import ClassifierFit
from nightcast.tasks.step import step


@step
def evaluate_classifiers(
    out: Path, partitioned: Ref, fits: dict[str, Ref], tested: dict[str, Ref], validated: dict[str, Ref]
) -> None:
    """Write metrics.json and backtest.parquet. `validated` is from fits that never saw those rows."""
    rows = pd.read_parquet(partitioned / "rows.parquet", columns=["row", "part", "label"])
    models: dict[str, dict[str, Any]] = {}
    tests = {}
    for name, model in fits.items():
        fit = ClassifierFit.read(model / "fit.json")
        models[name] = fit.facts.model_dump() | {"kind": fit.spec.kind, "fit_seconds": round(fit.seconds, 3)}
        for part, source in (("train", tested), ("validation", validated), ("test", tested)):
            own = rows[rows["part"] == part]
            chances = pd.read_parquet(source[name] / "chances.parquet").loc[own.index]
            models[name][part] = _scores(own["label"], chances) if len(own) else {}
        actual = pd.DataFrame({"model": name, "row": own["row"], "actual": own["label"]})
        tests[name] = actual.join(labelled(chances))
    pd.concat(tests.values()).to_parquet(out / "backtest.parquet", index=False)

    selected, reason = next(iter(models)), "It is the first model listed; nothing was validated."
    if models[selected]["validation"]:
        selected = min(models, key=lambda name: models[name]["validation"]["log_loss"])
        reason = "It had the lowest log loss on the validation rows."
    right, guessed = (tests[name]["actual"] == tests[name]["predicted"] for name in (selected, "majority"))
    wins, defeats = int((right & ~guessed).sum()), int((guessed & ~right).sum())
    # McNemar's exact test.
    skilful = bool(wins > defeats and bdtr(defeats, wins + defeats, 0.5) < SIGNIFICANT)
    verdict = (
        f"The {selected} model labels {right.mean():.1%} of the test rows correctly, "
        f"{'clearly more than' if skilful else 'which is not clearly more than'} the {guessed.mean():.1%} "
        "of always naming the commonest class."
    )
    summary = {
        "selected": selected,
        "metric": "log_loss",
        "reason": reason,
        "skilful": skilful,
        "verdict": verdict,
    }
    write_json(out / "metrics.json", summary | {"models": models})


def labelled(chances: pd.DataFrame) -> pd.DataFrame:
    """`predicted`, and `p_CLASS` for each class."""
    return chances.idxmax(axis=1).rename("predicted").to_frame().join(chances.add_prefix("p_"))


def _scores(actual: pd.Series, chances: pd.DataFrame) -> dict[str, float]:
    from sklearn.metrics import f1_score

    predicted = chances.idxmax(axis=1)
    # A class that training never saw has no column, and so no chance.
    is_actual = actual.to_numpy(str)[:, None] == chances.columns.to_numpy(str)
    given = (chances.to_numpy() * is_actual).sum(axis=1)
    log_loss = float(-np.log(np.maximum(given, 1e-15)).mean())
    f1 = float(f1_score(actual, predicted, average="macro"))
    return {
        "accuracy": float((actual == predicted).mean()),
        "f1": f1,
        "log_loss": log_loss,
        "score": log_loss,
    }
