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
TABLES = {"test": "backtest.parquet", "train": "details/fitted.parquet"}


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
        if (ref / "windows.parquet").exists():
            forecasts = validated if period == "validation" else tested
            for name, figures in _score_period(out, period, ref, forecasts, chosen, metric).items():
                models[name] |= figures

    test = models[chosen.selected]["test"]
    metrics = {
        "selected": chosen.selected,
        "metric": metric,
        "reason": chosen.reason,
        "skilful": test.get("p_value", 1.0) < SIGNIFICANT,
        "verdict": verdict(chosen.selected, test, metric),
        "models": models,
    }
    write_json(out / "metrics.json", metrics)


def verdict(name: str, test: dict[str, float], metric: Metric) -> str:
    if name == "naive":
        return (
            "No model has shown that it beats repeating the last value, "
            "so the forecast repeats the last value."
        )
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
        return (
            f"T{model[1:]} is not clearly better than repeating the last value: "
            f"{error} lower, perhaps by chance."
        )
    return f"T{model[1:]} beats repeating the last value: {error} lower, too much to be chance."


def _score_period(
    out: Path, period: str, origins: Ref, forecasts: dict[str, Ref], chosen: Selection, metric: Metric
) -> dict[str, dict[str, Any]]:
    """Write one period's tables, and return what it adds to each model's entry in metrics.json."""
    at, file = Origins.load(origins.folder), "fitted" if period == "train" else "forecast"
    members = dict.fromkeys(name for choice in chosen.choices.values() for name in choice.weights)
    made = {name: read_forecast(forecasts[name], at, file) for name in members}
    naive = losses(at, at.naive, metric)

    figures: dict[str, dict[str, Any]] = {}
    scores, tables = {}, []
    for name, choice in chosen.choices.items():
        forecast = combine(made, choice.weights)
        limits = bounds(at, forecast, choice.factors) if period == "test" else {}
        scores[name], own = Scores(at, forecast, limits), losses(at, forecast, metric)
        figures[name] = {period: scores[name].overall() | _against_naive(at, own, naive, metric)}
        if period in TABLES:
            tables.append(_labelled(name, at.table(forecast=forecast, **limits, actual=at.actual)))
        if period == "test":
            figures[name] |= _test_details(at, scores[name], [forecasts[member] for member in choice.weights])

    if tables:
        rows = pa.concat_tables(tables)
        pq.write_table(rows, out / TABLES[period], use_dictionary=list(TEXT), row_group_size=2**18)
    if period == "test":
        _write_breakdowns(out / "details", scores)
    return figures


def _test_details(at: Origins, scores: Scores, members: list[Ref]) -> dict[str, Any]:
    details = {}
    if at.codes("target").max():
        by_target = scores.by("target").set_index("target")
        details["test_by_target"] = {target: row.dropna().to_dict() for target, row in by_target.iterrows()}
    return details | {"baseline_series": _stood_in(at, members)}


def _write_breakdowns(folder: Path, scores: dict[str, Scores]) -> None:
    by_lead = [own.by_lead().assign(model=name) for name, own in scores.items()]
    by_series = [own.by("series", "target").assign(model=name) for name, own in scores.items()]
    pd.concat(by_lead).to_parquet(folder / "by_lead.parquet", index=False)
    pd.concat(by_series).to_parquet(folder / "by_series.parquet", index=False)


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
