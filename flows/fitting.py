"""The wiring that every flow shares: read a panel, and fit models to a history."""

from collections.abc import Mapping

from nightcast.models.interface import least_depth, lookback_of
from nightcast.runtime.work import Pending, Work
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.models import LOCAL, NETWORKS, PLAIN_EPOCHS, ModelSpec
from nightcast.schemas.plan import Plan, PlanSettings, Problem, scaler_for
from nightcast.schemas.study import ScalerKind, Study
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.scale import SCALED, scale
from nightcast.tasks.split import split
from nightcast.tasks.train import train
from nightcast.tasks.validate import validate
from nightcast.tasks.window import window


def read_panel(work: Work, sources: Sources, data: DataSpec, layout: Layout | None = None) -> Ref:
    table = work.run(ingest, sources, data, layout)
    indexed = work.run(build_index, table, data, layout, label="index")
    return work.run(validate, indexed, data, layout)


def make_plan(work: Work, panel: Ref, study: Study) -> Plan:
    return Plan.read(work.run(split, panel, PlanSettings.of(study)) / "plan.json")


def fit_models(
    work: Work,
    history: Ref,
    models: Mapping[str, ModelSpec],
    problem: Problem,
    scaler: ScalerKind,
    stage: str = "",
    parents: Mapping[str, Pending | Ref] | None = None,
) -> dict[str, Pending]:
    """scale → window → train, for one cutoff. Every model's windows are checked before any model trains."""
    suffix = f":{stage}" if stage else ""
    scaled: dict[str, Ref] = {}
    windows: dict[tuple[str, int, str], Ref] = {}
    inputs: dict[str, tuple[Ref, Ref]] = {}
    for name, spec in models.items():
        if spec.kind not in LOCAL:
            kind, depth, recipe = shape = (scaler_for(spec, scaler), least_depth(spec, problem), spec.recipe)
            if kind not in scaled:
                scaled[kind] = work.run(scale, history, kind, label=f"scale:{kind}{suffix}")
            if shape not in windows:
                label = f"window:{recipe}-{depth}{suffix}"
                windows[shape] = work.run(window, scaled[kind], problem, depth, recipe, label=label)
            inputs[name] = scaled[kind], windows[shape]

    fits = {}
    costs = {name: _cost(spec, inputs[name][0]) if name in inputs else 0.0 for name, spec in models.items()}
    for name in sorted(models, key=lambda name: -costs[name]):
        spec, label = models[name], f"train:{name}{suffix}"
        if name not in inputs:
            fits[name] = work.submit(train, spec, problem, label=label, cost=None)
            continue
        # The textbook network is trained from scratch and nothing more.
        parent = (parents or {}).get(name) if spec.recipe == "auto" else None
        cost = costs[name] / (3 if parent else 1)
        fits[name] = work.submit(train, spec, problem, *inputs[name], parent, label=label, cost=cost)
    return {name: fits[name] for name in models}


def _cost(spec: ModelSpec, scaled: Ref) -> float:
    """A rough count of operations, so that the longest fits start first."""
    if spec.recipe == "auto":
        return 3e11 if spec.kind in NETWORKS else 2e11 if spec.kind == "trees" else 1e10
    rows = (scaled / SCALED).stat().st_size / 4
    width = sum(units**2 + 10_000 for units in spec.units or (64,)) * {"lstm": 4, "gru": 3}.get(spec.kind, 1)
    return rows * (spec.epochs or PLAIN_EPOCHS) * width * (1 if spec.kind == "mlp" else lookback_of(spec))
