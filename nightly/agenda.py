"""Decide what a night trains, and on which periods."""

from dataclasses import dataclass, replace

from nightcast.evaluation.periods import horizon_in_steps
from nightcast.models.kinds import digest_user_code
from nightcast.schemas.data import FILE_KEYS, QUERY_KEYS
from nightcast.schemas.deadline import periods_ahead
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import column
from nightcast.schemas.plan import Plan
from nightcast.schemas.registry import Periods, RefitKind, State, Version
from nightcast.schemas.study import Steps, Study
from nightcast.store.files import digest_value
from nightcast.store.sources import Sources

# Each warm start adds trees, and moves a network further from the weights that were validated.
MOST_WARM_STARTS = 8
GROWTH = 1.25


@dataclass(frozen=True)
class RetrainTriggers:
    """What tonight has brought."""

    rows: int
    new_origin: bool = False
    new_settings: bool = False
    new_drift: bool = False
    rescaled: bool = False
    only_suspects: bool = False  # most of the new values are set aside


def what_to_train(
    triggers: RetrainTriggers, study: Study, state: State, champion: Version, challenger: Version | None
) -> tuple[RefitKind, str] | None:
    """The kind of training and the reason for it. One challenger is on trial at a time."""
    if study.nightly.hold:
        return None
    if triggers.new_settings:
        return "full", "the settings changed, or a refit was asked for"
    if state.pending_retry:
        return state.pending_retry, "the last training failed"
    # A full refit is left to finish its trial, or a run of bad nights would let none finish.
    if (triggers.rescaled or triggers.new_drift) and not (challenger and challenger.training == "full"):
        return "full", "the history was rescaled" if triggers.rescaled else "drift was detected"
    if not triggers.new_origin or triggers.only_suspects:
        return None
    is_due = (
        state.nights_since_full >= study.nightly.full_every or triggers.rows >= GROWTH * state.rows_at_full
    )
    if is_due and not challenger:
        return "full", "the periodic refit is due"
    # After a full refit that lost its trial, the next one waits until it is due.
    if (
        _inputs(study) != set(champion.inputs)
        and not challenger
        and state.nights_since_full >= MOST_WARM_STARTS
    ):
        return "full", "the study has inputs that the champion lacks"
    if not champion.learns:
        return None
    if champion.warm_starts >= MOST_WARM_STARTS:
        return "cold", f"the champion has been warm-started {champion.warm_starts} times"
    return "warm", "there are new rows"


def check_fit(study: Study, state: State, champion: Version) -> None:
    """Refuse new settings under which the champion could not forecast beside a challenger."""
    horizon = champion.problem.horizon  # any reaches a deadline
    if not periods_ahead(study.horizon):
        horizon = horizon_in_steps(study.horizon, state.layout.calendar)
    lacking = set(champion.inputs) - _inputs(study)
    if state.settings == training_settings(study) or (horizon == champion.problem.horizon and not lacking):
        return
    role, _, name = min(lacking, default="").partition(":")
    cause = f'needs "{name}" in data.{role}' if lacking else f"has a horizon of {champion.problem.horizon}"
    raise InputError(
        f"The live model, {champion.name}, {cause}. Put that back in the study; or run `nightcast retrain` "
        "once with --accept, to put a new model live without a trial."
    )


def training_settings(study: Study) -> str:
    """A digest of the settings that shape a model. Without defaults, so a new setting changes nothing."""
    ignored = {
        "name": True,
        "as_of": True,
        "quantiles": True,
        "sums": True,
        "nightly": True,
        "dask": True,
        "deliver": True,
        "code_dir": True,
        "data": {*FILE_KEYS, *QUERY_KEYS, "rename"},
        "split": {"end"},
    }
    settings = study.model_dump(mode="json", exclude=ignored, exclude_defaults=True)  # type: ignore[arg-type]
    if study.user_models:
        settings["code"] = digest_user_code(study)
    return digest_value({key: value for key, value in settings.items() if value != {}})


def periods_of(study: Study, plan: Plan) -> Periods:
    validation = plan.validation.steps if plan.validation else 0
    return Periods(split=_split_digest(study), validation=validation, test=plan.test.steps)


def roll_split_forward(study: Study, sources: Sources, periods: Periods | None) -> tuple[Study, Sources]:
    """The study with its fixed dates, or its test file, turned into the lengths that they first gave."""
    if periods is None or periods.split != _split_digest(study):
        return study, sources
    lengths = {}
    if isinstance(study.split.validation, str):
        lengths["validation"] = Steps(steps=periods.validation)
    if isinstance(study.split.test, str) or study.data.test_path:
        lengths["test"] = Steps(steps=periods.test)
    data = study.data.model_copy(update={"path": study.data.path + study.data.test_path, "test_path": ()})
    files = tuple(replace(file, role="path") if file.role == "test_path" else file for file in sources.files)
    split = study.split.model_copy(update=lengths)
    return study.model_copy(update={"data": data, "split": split}), replace(sources, files=files)


def _inputs(study: Study) -> set[str]:
    return {column(role, name) for name, role in study.data.roles.items()}


def _split_digest(study: Study) -> str:
    split = study.split.model_dump(mode="json")
    return digest_value([split["validation"], split["test"], bool(study.data.test_path)])
