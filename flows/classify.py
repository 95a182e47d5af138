"""The `run` flow of a classification study."""

from nightcast.flows.backtest import for_each
from nightcast.runtime.work import Pending, Work
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import scaler_for
from nightcast.schemas.study import Study
from nightcast.store.files import read_json
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.tasks.classify.evaluate import evaluate_classifiers
from nightcast.tasks.classify.partition import Partition, partition, take_parts
from nightcast.tasks.classify.train import classify, train_classifier
from nightcast.tasks.ingest import describe_table, ingest
from nightcast.tasks.publish import Publication
from nightcast.tasks.scale import scale

AUTO = {
    "logistic": ModelSpec(kind="logistic"),
    "trees": ModelSpec(kind="trees"),
    "mlp": ModelSpec(kind="mlp"),
}


def classify_study(work: Work, study: Study, sources: Sources) -> Publication:
    table = work.run(ingest, sources, study.data)
    rows = work.run(partition, table, study.data, study.split, study.seed, label="split")
    parts = Partition.read(rows / "partition.json")

    fits = fit_classifiers(work, study, rows, ["train"], "")
    validating = testing = for_each(work, classify, "first", fits, rows)
    if study.refit and "validation" in parts.rows:
        fits = fit_classifiers(work, study, rows, ["train", "validation"], ":test")
        testing = for_each(work, classify, "test", fits, rows)
    validated, tested = work.survivors(validating), work.survivors(testing)
    models = {name: work.wait(fit) for name, fit in fits.items() if name not in work.failures}

    scores = work.run(evaluate_classifiers, rows, models, tested, validated, label="evaluate")
    files = {".": scores.folder, "model": models[read_json(scores / "metrics.json")["selected"]].folder}
    return Publication(files, describe_table(table), notes=parts.notes, facts={"plan": {"rows": parts.rows}})


def fit_classifiers(work: Work, study: Study, rows: Ref, parts: list[str], suffix: str) -> dict[str, Pending]:
    chosen = study.models or {n: spec for n, spec in AUTO.items() if study.effort != "low" or n != "mlp"}
    specs = chosen | {"majority": ModelSpec(kind="majority")}
    seen = work.run(take_parts, rows, parts, label=f"cut{suffix}")
    kinds = {name: scaler_for(spec, study.scaler) for name, spec in specs.items()}
    scaled = {
        kind: work.run(scale, seen, kind, label=f"scale:{kind}{suffix}")
        for kind in sorted(set(kinds.values()))
    }
    return {
        name: work.submit(
            train_classifier,
            spec.seeded(study.seed),
            seen,
            scaled[kinds[name]],
            label=f"train:{name}{suffix}",
            cost=1,
        )
        for name, spec in specs.items()
    }
