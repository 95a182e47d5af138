"""The rows and the models that a night starts from. `predict` and `rollback` start from them too."""

from nightcast.flows.run import read_panel, rows_as_of
from nightcast.nightly.agenda import roll_split_forward
from nightcast.reading.times.pinning import pin_layout
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.registry import State
from nightcast.schemas.review import Expected
from nightcast.schemas.study import Study
from nightcast.schemas.troubles import LastNight
from nightcast.store.registry import Registry
from nightcast.store.sources import Sources
from nightcast.tasks.nightly.check import check
from nightcast.tasks.nightly.load import load
from nightcast.tasks.outputs import CheckedRows, NightState, PackagedModel, StoredVersion


def read_state(registry: Registry) -> State | None:
    """The last night's. Format 1 left a calendar's past to a library, so it is pinned to the stored rows."""
    state = registry.state()
    if state is None or state.layout.calendar.observed_until is not None:
        return state
    rows = last_night(registry).read(columns=["step", "time"])
    return state.model_copy(update={"layout": pin_layout(state.layout, rows, state.origin)})


def read_rows(
    steps: StepRunner,
    study: Study,
    sources: Sources,
    registry: Registry,
    before: State | None,
    accept: bool = False,
) -> tuple[Study, CheckedRows]:
    """The study with its fixed dates moved forward, and tonight's rows merged into the accepted ones.

    The first night infers the files' layout, and later ones apply it.
    """
    if before is None:
        return study, steps.run(
            check, rows_as_of(steps, read_panel(steps, sources, study.data), study), study.split
        )
    rolled_study, files = roll_split_forward(study, sources, before.periods)
    layout = before.layout.model_copy(update={"roles": dict(study.data.roles)})
    known = LastNight(origin=before.origin, misdated=before.misdated)
    if study.data.absent_is_zero and (study.data.future or study.data.join):
        known.series = list(last_night(registry).read(columns=["series", "step"])["series"].unique())
    panel = read_panel(steps, files, rolled_study.data, layout, known)
    expected = Expected(
        problem=registry.version(before.champion).problem,
        unterminated=before.unterminated,
        absent_is_zero=study.data.absent_is_zero,
        accepted=before.accepted,
        warned=[key for key, nights in before.warned.items() if not nights and key not in before.accepted],
        accepts_all=accept,
    )
    return rolled_study, steps.run(
        check, rows_as_of(steps, panel, study), study.split, last_night(registry), expected
    )


def load_version(
    steps: StepRunner, study: Study, registry: Registry, state: State, name: str
) -> PackagedModel:
    call = load.named(name, is_resident=True)
    return steps.submit(
        call, stored_version(registry, name), state.factors_for(name), study.user_models
    ).wait()


def stored_version(registry: Registry, name: str) -> StoredVersion:
    return StoredVersion.of(registry.versions / name)


def last_night(registry: Registry) -> NightState:
    return NightState.of((registry.night() or registry.live) / "state")
