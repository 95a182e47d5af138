"""Say in one sentence whether the selected model is any good."""

import math

from nightcast.evaluation.significance import SIGNIFICANT
from nightcast.schemas.models import ENSEMBLE
from nightcast.schemas.study import Metric

BASELINE_WORDS = {"naive": "repeating the last value", "seasonal_naive": "repeating the last season"}


def verdict(name: str, baseline: str, skill: float, chance: float | None, metric: Metric) -> str:
    """`baseline` is the one that did better in the test, and `skill` how much lower the model's error was."""
    if name in BASELINE_WORDS:
        return f"No model has shown that it beats {BASELINE_WORDS[name]}, so that is the forecast."
    rival, model = BASELINE_WORDS[baseline], "the ensemble" if name == ENSEMBLE else f"the {name} model"
    subject, error = model[0].upper() + model[1:], f"its test error ({metric.upper()}) is {abs(skill):.1%}"
    if skill == -math.inf:
        return f"{rival.capitalize()} made no error in the test, and {model} did."
    if skill < 0:
        return f"{rival.capitalize()} does better than {model}: {error} higher."
    if skill == 0:
        return f"{rival.capitalize()} does as well as {model}."
    if chance is None:
        return f"The test period is too short to tell {model} from {rival}; {error} lower."
    if chance >= SIGNIFICANT:
        return f"{subject} is not clearly better than {rival}: {error} lower, perhaps by chance."
    return f"{subject} beats {rival}: {error} lower, too much to be chance."
