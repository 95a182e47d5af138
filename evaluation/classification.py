"""Score classifiers, and select one on the validation rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from nightcast.evaluation.significance import SIGNIFICANT
from nightcast.schemas.models import MAJORITY


def select_classifier(models: dict[str, dict[str, Any]], tests: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """metrics.json, from each model's scores and its labels for the test rows."""
    selected, reason = next(iter(models)), "It is the first model listed; nothing was validated."
    if models[selected]["validation"]:
        selected = min(models, key=lambda name: models[name]["validation"]["log_loss"])
        reason = "It had the lowest log loss on the validation rows."
    right, guessed = (tests[name]["actual"] == tests[name]["predicted"] for name in (selected, MAJORITY))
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
    return summary | {"models": models}


def with_labels(probabilities: pd.DataFrame) -> pd.DataFrame:
    """`predicted`, and `p_CLASS` for each class."""
    return probabilities.idxmax(axis=1).rename("predicted").to_frame().join(probabilities.add_prefix("p_"))


def score_classes(actual: pd.Series, probabilities: pd.DataFrame) -> dict[str, float]:
    from sklearn.metrics import f1_score

    predicted = probabilities.idxmax(axis=1)
    # A class that training never saw has no column, and so no probability.
    is_actual = actual.to_numpy(str)[:, None] == probabilities.columns.to_numpy(str)
    given = (probabilities.to_numpy() * is_actual).sum(axis=1)
    log_loss = float(-np.log(np.maximum(given, 1e-15)).mean())
    f1 = float(f1_score(actual, predicted, average="macro"))
    return {
        "accuracy": float((actual == predicted).mean()),
        "f1": f1,
        "log_loss": log_loss,
        "score": log_loss,
    }
