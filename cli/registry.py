"""`nightcast history`, `rollback` and `prune`."""

from argparse import Namespace

from nightcast.cli.options import studies_of
from nightcast.cli.output import say, show_json, show_table
from nightcast.runtime.session import study_folder
from nightcast.schemas.errors import InputError
from nightcast.schemas.study import Study
from nightcast.store.registry import Registry
from nightcast.store.runs import StudyFolder


def history(options: Namespace) -> None:
    registry = Registry(_study(options)[1].root)
    state, issued = registry.required_state(), len(registry.records())
    roles: dict[str | None, str] = dict.fromkeys(state.earlier, "earlier")
    roles |= {state.champion: "champion", state.challenger: "challenger"}
    versions = [
        registry.version(name).model_dump(exclude={"files"}) | {"role": roles.get(name, "spare")}
        for name in registry.names()
    ]
    events = [event.model_dump() for event in state.history]
    if options.json:
        rivals = {"champion": state.champion, "challenger": state.challenger}
        show_json(rivals | {"versions": versions, "events": events, "issued": issued})
        return
    for rows, keys in (
        (versions, ["name", "role", "model", "training", "trained_to", "created"]),
        (events, ["time", "event", "version", "reason"]),
    ):
        show_table(keys, [[row[key] for key in keys] for row in rows], left=len(keys))
        say()
    say(f"Forecasts issued: {issued:,}, in {registry.issued}")


def rollback(options: Namespace) -> None:
    from nightcast.cli.retrain import show_night
    from nightcast.flows.rollback import roll_back

    show_night(roll_back(*_study(options), options.to), options.json)


def prune(options: Namespace) -> None:
    study, folder = _study(options)
    keep = study.nightly.keep if options.keep is None else options.keep
    if keep < 1:
        raise InputError(f"--keep must be at least 1, so that a rollback stays possible, not {keep}.")
    registry = Registry(folder.root)
    registry.required_state()
    with folder.writing():
        removed, kept = registry.prune(keep), registry.names()
    if options.json:
        show_json({"removed": removed, "kept": kept})
    else:
        say(f"Removed {', '.join(removed) or 'nothing'}. Kept {', '.join(kept)}, and every issued forecast.")


def _study(options: Namespace) -> tuple[Study, StudyFolder]:
    (study,) = studies_of(options)
    return study, study_folder(study, options.artifacts)
