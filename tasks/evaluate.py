"""Score every model, and say in one sentence whether the selected one is any good."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.models.ensemble import combine
from nightcast.models.intervals import bounds
from nightcast.models.origins import Origins
from nightcast.models.predictor import Fit
from nightcast.models.scores import Scores, losses, mean_loss
from nightcast.models.significance import SIGNIFICANT, p_value
from nightcast.schemas.choice import Choice, Selection
from nightcast.schemas.models import ENSEMBLE
from nightcast.schemas.study import Metric
from nightcast.store.files import write_json
from nightcast.store.refs import Ref
from nightcast.tasks.forecast import read_forecast
from nightcast.tasks.step import step

TEXT = ("model", "series", "target")


@step
def evaluate(
    out: Path,
    selection: Ref,
    metric: Metric,
    fits: dict[str, list[Ref]],
    origins: dict[str, Ref],
    tested: dict[str, Ref],
    validated: dict[str, Ref],
) -> None:
    """Write metrics.json and backtest.parquet, and in details/ the errors by lead and series and the fit."""
    chosen = Selection.read(selection / "selection.json")
    models = {name: _describe(choice, fits) for name, choice in chosen.choices.items()}
    (out / "details").mkdir()
    for period, ref in origins.items():
        if not (ref / "windows.parquet").exists():
            continue
        at, file = Origins.load(ref.folder), "fitted" if period == "train" else "forecast"
        made = {
            name: read_forecast((validated if period == "validation" else tested)[name], at, file)
            for name in fits
        }
        naive, tables, by_lead, by_series = losses(at, at.naive, metric), [], [], []
        for name, choice in chosen.choices.items():
            forecast = combine(made, choice.weights)
            limits = bounds(at, forecast, choice.factors) if period == "test" else {}
            scores, own = Scores(at, forecast, limits), losses(at, forecast, metric)
            models[name][period] = scores.overall() | _against_naive(at, own, naive, metric)
            if period != "validation":
                tables.append(_labelled(name, at.table(forecast=forecast, **limits, actual=at.actual)))
            if period == "test":
                by_lead.append(scores.by_lead().assign(model=name))
                by_series.append(scores.by("series", "target").assign(model=name))
                if at.codes("target").max():
                    by_target = scores.by("target").set_index("target")
                    models[name]["test_by_target"] = {
                        t: row.dropna().to_dict() for t, row in by_target.iterrows()
                    }
                models[name]["baseline_series"] = _stood_in(at, [tested[member] for member in choice.weights])
        if tables:
            path = out / ("backtest.parquet" if period == "test" else "details/fitted.parquet")
            pq.write_table(pa.concat_tables(tables), path, use_dictionary=list(TEXT), row_group_size=2**18)
        if by_lead:
            pd.concat(by_lead).to_parquet(out / "details/by_lead.parquet", index=False)
            pd.concat(by_series).to_parquet(out / "details/by_series.parquet", index=False)
    test = models[chosen.selected]["test"]
    skilful = test.get("p_value", 1.0) < SIGNIFICANT
    summary = {"selected": chosen.selected, "metric": metric, "reason": chosen.reason, "skilful": skilful}
    write_json(
        out / "metrics.json", summary | {"verdict": verdict(chosen.selected, test, metric), "models": models}
    )


def verdict(name: str, test: dict[str, float], metric: Metric) -> str:
    if name == "naive":
        return "No model has shown that it beats repeating the last value, so the forecast repeats the last value."
    skill, chance = test.get("skill", 0.0), test.get("p_value")
    model = "the ensemble" if name == ENSEMBLE else f"the {name} model"
    error = f"its test error ({metric.upper()}) is {abs(skill):.1%}"
    if skill < 0:
        return f"Repeating the last value does better than {model}: {error} higher."
    if skill == 0:
        return f"Repeating the last value does as well as {model}."
    if chance is None:
        return f"The test period is too short to tell {model} from repeating the last value; {error} lower."
    if chance >= SIGNIFICANT:
        return f"T{model[1:]} is not clearly better than repeating the last value: {error} lower, perhaps by chance."
    return f"T{model[1:]} beats repeating the last value: {error} lower, too much to be chance."


def _describe(choice: Choice, fits: dict[str, list[Ref]]) -> dict[str, Any]:
    members = [[Fit.read(ref / "fit.json") for ref in fits[name]] for name in choice.weights]
    described = {
        "params": sum(stages[-1].facts.params for stages in members),
        "fit_seconds": round(sum(fit.seconds for stages in members for fit in stages), 3),
        "train": {},
        "validation": {},
    }
    if choice.name not in fits:
        return described | {"kind": choice.name, "weights": choice.weights}
    fit = members[0][-1]
    shape = {
        "kind": fit.spec.kind,
        "lookback": fit.spec.lookback,
        "windows": fit.windows,
        "inputs": fit.inputs,
    }
    return fit.facts.model_dump() | shape | described


def _against_naive(at: Origins, own: np.ndarray, naive: np.ndarray, metric: Metric) -> dict[str, float]:
    score, rival = mean_loss(own, metric), mean_loss(naive, metric)
    figures = {
        "score": score,
        "skill": 1 - score / rival if rival else None,
        "p_value": p_value(at, own, naive),
    }
    return {name: value for name, value in figures.items() if value is not None and np.isfinite(value)}


def _labelled(model: str, table: pd.DataFrame) -> pa.Table:
    table.insert(0, "model", pd.Categorical.from_codes(np.zeros(len(table), np.int8), [model]))
    columns = pa.Table.from_pandas(table, preserve_index=False)
    # Plain text, so that readers meet no categories that have no rows.
    return pa.table(
        {name: columns[name].cast(pa.string()) if name in TEXT else columns[name] for name in table}
    )


def _stood_in(at: Origins, members: list[Ref]) -> list[str]:
    """The series that were too short, at some origin, for one of these models."""
    short = np.any([read_forecast(member, at, column="fallback")[:, 0] for member in members], axis=0)
    return sorted(map(str, at.windows.loc[short, "series"].unique()))
