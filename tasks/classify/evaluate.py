"""Score the classifiers."""

from pathlib import Path
from typing import Any

import pandas as pd

from nightcast.evaluation.classification import score_classes, select_classifier, with_labels
from nightcast.models import records
from nightcast.models.records import ClassifierRecord
from nightcast.store.files import write_json
from nightcast.tasks.classify.outputs import Partitioned, Probabilities
from nightcast.tasks.outputs import Evaluation, FittedModel
from nightcast.tasks.step import step


@step(Evaluation, name="evaluate")
def evaluate_classifiers(
    out: Path,
    partitioned: Partitioned,
    fits: dict[str, FittedModel],
    tested: dict[str, Probabilities],
    validated: dict[str, Probabilities],
) -> None:
    """Write metrics.json and backtest.parquet. `validated` is from fits that never saw those rows."""
    rows = pd.read_parquet(partitioned / partitioned.ROWS, columns=["row", "part", "label"])
    models: dict[str, dict[str, Any]] = {}
    tests = {}
    for name, fit in fits.items():
        record = ClassifierRecord.read(fit / records.FILE)
        models[name] = record.facts.model_dump() | {
            "kind": record.spec.kind,
            "fit_seconds": round(record.seconds, 3),
        }
        for part, source in (("train", tested), ("validation", validated), ("test", tested)):
            own = rows[rows["part"] == part]
            models[name][part] = (
                score_classes(own["label"], source[name].table.loc[own.index]) if len(own) else {}
            )
        test = rows[rows["part"] == "test"]
        actual = pd.DataFrame({"model": name, "row": test["row"], "actual": test["label"]})
        tests[name] = actual.join(with_labels(tested[name].table))
    pd.concat(tests.values()).to_parquet(out / "backtest.parquet", index=False)
    write_json(out / Evaluation.METRICS, select_classifier(models, tests))
