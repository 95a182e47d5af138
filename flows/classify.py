"""The `run` flow of a classification study: ingest → split → cut → scale → train → classify → evaluate."""

from collections.abc import Mapping

from nightcast.models.defaults import likely_models
from nightcast.models.kinds import build_classifier
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.study import Study
from nightcast.store.sources import Sources
from nightcast.tasks.classify.evaluate import evaluate_classifiers
from nightcast.tasks.classify.label import classify
from nightcast.tasks.classify.outputs import Partitioned, Probabilities
from nightcast.tasks.classify.partition import partition, take_parts
from nightcast.tasks.classify.train import train_classifier
from nightcast.tasks.ingest import describe_table, ingest
from nightcast.tasks.outputs import FittedModel
from nightcast.tasks.publish import Publication
from nightcast.tasks.scale import scale


def run(steps: StepRunner, study: Study, sources: Sources) -> Publication:
    tables = steps.run(ingest, sources, study.data)
    rows = steps.run(partition, tables, study.data, study.split, study.seed)
    parts = rows.partition

    fits = _fit(steps, study, rows, ["train"])
    validating = testing = _classify_each(steps, fits, rows, "first")
    if study.refit and "validation" in parts.rows:
        fits = _fit(steps, study, rows, ["train", "validation"], "test")
        testing = _classify_each(steps, fits, rows, "test")
    validated, tested = steps.collect_successful(validating), steps.collect_successful(testing)
    models = {name: fit for name, fit in fits.items() if name not in steps.failures}

    evaluation = steps.run(evaluate_classifiers, rows, models, tested, validated)
    selected = models[evaluation.metrics["selected"]]
    files = {".": evaluation.folder, "model": selected.folder, f"model/{rows.LAYOUT}": rows / rows.LAYOUT}
    return Publication(files, describe_table(tables), sources.hashes, parts.notes, {"rows": parts.rows})


def _fit(
    steps: StepRunner, study: Study, rows: Partitioned, parts: list[str], stage: str = ""
) -> dict[str, FittedModel]:
    specs = likely_models(study)
    scalers = {name: build_classifier(spec).scaler(study.scaler) for name, spec in specs.items()}
    seen = steps.run(take_parts.named(stage), rows, parts)
    scaled = {kind: steps.run(scale.named(kind, stage), seen, kind) for kind in sorted(set(scalers.values()))}
    return {
        name: steps.submit(
            train_classifier.named(name, stage, cost=1), spec, study.seed, seen, scaled[scalers[name]]
        )
        for name, spec in specs.items()
    }


def _classify_each(
    steps: StepRunner, fits: Mapping[str, FittedModel], rows: Partitioned, stage: str
) -> dict[str, Probabilities]:
    return {name: steps.submit(classify.named(name, stage), fit, rows) for name, fit in fits.items()}
