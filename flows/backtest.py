"""Fit, select and score every model, then fit the chosen ones to all rows."""

from dataclasses import dataclass

from nightcast.flows.fitting import fit_models
from nightcast.runtime.work import Pending, Work
from nightcast.schemas.choice import Selection
from nightcast.schemas.layout import Layout
from nightcast.schemas.models import LOCAL, ModelSpec
from nightcast.schemas.plan import Plan
from nightcast.schemas.study import Study
from nightcast.store.refs import Ref
from nightcast.tasks.cut import cut
from nightcast.tasks.evaluate import evaluate
from nightcast.tasks.forecast import forecast
from nightcast.tasks.origins import Purpose, pick_origins
from nightcast.tasks.package import package
from nightcast.tasks.select import select
from nightcast.tasks.step import Step


@dataclass(frozen=True)
class Backtest:
    scores: Ref  # from `evaluate`
    model: Ref  # from `package`
    history: Ref  # every observed row


def backtest(work: Work, panel: Ref, plan: Plan, study: Study) -> Backtest:
    periods = {"train": plan.train, "validation": plan.validation, "test": plan.test}
    upto = {
        name: work.run(cut, panel, plan.train.first, p.last, label=f"cut:{name}")
        for name, p in periods.items()
        if p
    }
    origins = {"test": origins_of(work, upto["test"], plan, "test")}
    if plan.validation:
        origins["validation"] = origins_of(work, upto["validation"], plan, "validation")

    first = last = fit_models(work, upto["train"], plan.models, plan.problem, study.scaler)
    origins["train"] = origins_of(work, upto["train"], plan, "train")
    validating = {}
    if plan.validation:
        validating = for_each(work, forecast, "validation", first, upto["validation"], origins["validation"])
        last = first | refit(work, upto["validation"], plan, study, first, "test")
    testing = for_each(work, forecast, "test", last, upto["test"], origins["test"], origins["train"])
    validated, tested = work.survivors(validating), work.survivors(testing)

    while True:  # until every chosen model has survived its last fit
        names = [name for name in plan.models if name not in work.failures]
        needy = [name for name in names if study.data.known and _reads_known(plan.models[name])]
        selection = work.run(
            select, names, needy, study.metric, plan.ensemble, origins.get("validation"), validated
        )
        chosen = Selection.read(selection / "selection.json")
        members = {name: last[name] for name in chosen.members}
        final = members | refit(work, upto["test"], plan, study, members, "final")
        fits = {name: [work.wait(fit) for fit in dict.fromkeys([first[name], last[name]])] for name in names}
        scores = work.submit(evaluate, selection, study.metric, fits, origins, tested, validated)
        if len(models := work.survivors(final)) == len(final):
            break

    layout = Layout.read(panel / "layout.json")
    model = work.run(package, chosen, models, upto["test"], layout, plan.problem, plan.lookback)
    return Backtest(work.wait(scores), model, upto["test"])


def origins_of(work: Work, history: Ref, plan: Plan, purpose: Purpose) -> Ref:
    stride = {"train": plan.problem.horizon, "validation": 1, "test": plan.stride}[purpose]
    period, label = getattr(plan, purpose), f"origins:{purpose}"
    return work.run(pick_origins, history, period, purpose, plan.problem, plan.lookback, stride, label=label)


def for_each(
    work: Work, step: Step[...], stage: str, fits: dict[str, Pending], *arguments: Ref
) -> dict[str, Pending]:
    return {
        name: work.submit(step, fit, *arguments, label=f"{step.name}:{name}:{stage}")
        for name, fit in fits.items()
    }


def refit(
    work: Work, history: Ref, plan: Plan, study: Study, fits: dict[str, Pending], stage: str
) -> dict[str, Pending]:
    learned = {
        name: plan.models[name] for name in fits if study.refit and plan.models[name].kind not in LOCAL
    }
    return fit_models(work, history, learned, plan.problem, study.scaler, stage, fits)


def _reads_known(spec: ModelSpec) -> bool:
    return spec.kind not in LOCAL and spec.use_known
