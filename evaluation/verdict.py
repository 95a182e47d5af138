"""Say in one sentence whether the selected model is any good."""

from nightcast.evaluation.significance import SIGNIFICANT
from nightcast.schemas.models import ENSEMBLE
from nightcast.schemas.study import Metric


def verdict(name: str, test: dict[str, float], metric: Metric) -> str:
    if name == "naive":
        return (
            "No model has shown that it beats repeating the last value, "
            "so the forecast repeats the last value."
        )
    skill, chance = test.get("skill", 0.0), test.get("p_value")
    model = "the ensemble" if name == ENSEMBLE else f"the {name} model"
    subject = model[0].upper() + model[1:]
    error = f"its test error ({metric.upper()}) is {abs(skill):.1%}"
    if skill < 0:
        return f"Repeating the last value does better than {model}: {error} higher."
    if skill == 0:
        return f"Repeating the last value does as well as {model}."
    if chance is None:
        return f"The test period is too short to tell {model} from repeating the last value; {error} lower."
    if chance >= SIGNIFICANT:
        return (
            f"{subject} is not clearly better than repeating the last value: "
            f"{error} lower, perhaps by chance."
        )
    return f"{subject} beats repeating the last value: {error} lower, too much to be chance."
