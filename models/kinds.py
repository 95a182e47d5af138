"""The table of kinds. A kind's module is imported only once a study uses it."""

import difflib
import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from nightcast.models.adapters.importing import find_user_code, fingerprint_user_code
from nightcast.models.contract import Classifier, Model
from nightcast.schemas.errors import InputError
from nightcast.schemas.loading import explain_errors
from nightcast.schemas.models import AUTO, BASELINES, MAJORITY, ModelSpec
from nightcast.schemas.study import Study
from nightcast.store.code import Fingerprint, fingerprint, is_ours
from nightcast.store.files import digest_value

KINDS: dict[str, dict[str, str]] = {
    "forecast": {
        "naive": "baselines:Naive",
        "seasonal_naive": "baselines:SeasonalNaive",
        "smoothing": "smoothing:Smoothing",
        "calendar": "calendar.model:CalendarModel",
        "pretrained": "pretrained:Pretrained",
        "ridge": "ridge:Ridge",
        "trees": "trees:Trees",
        "mlp": "network:Network",
        "rnn": "network:Network",
        "lstm": "network:Network",
        "gru": "network:Network",
        "cnn": "network:Network",
        "cnn_rnn": "network:Network",
    },
    "classify": {
        "majority": "classifiers:Majority",
        "logistic": "classifiers:Logistic",
        "trees": "trees:TreeClassifier",
        "mlp": "network:NetworkClassifier",
    },
}

# Named, not imported, so that no model's cache key covers a library that only an adapter needs.
_ADAPT = "nightcast.models.adapters.adapt:adapt"


def build_model(spec: ModelSpec) -> Model:
    if spec.is_users:
        return pkgutil.resolve_name(_ADAPT)(find_user_code(spec), spec)
    return class_of(spec.kind, "forecast").model_validate(spec.model_dump())


def build_classifier(spec: ModelSpec) -> Classifier:
    return class_of(spec.kind, "classify").model_validate(spec.model_dump())


def class_of(kind: str, task: str) -> type[Any]:
    if kind in KINDS[task]:
        return pkgutil.resolve_name(f"nightcast.models.{KINDS[task][kind]}")
    if ":" in kind or any(kind in kinds for kinds in KINDS.values()):
        raise InputError(f'a {kind} model cannot be used with "task: {task}".')
    nearest = difflib.get_close_matches(kind, KINDS[task], n=1)
    advice = f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from {', '.join(KINDS[task])}."
    raise InputError(f'there is no kind "{kind}". {advice} Name a model of your own as MODULE:NAME.')


def built_in_modules(task: str) -> tuple[str, ...]:
    return tuple(sorted({f"nightcast.models.{place.partition(':')[0]}" for place in KINDS[task].values()}))


def fingerprint_model(spec: ModelSpec) -> Fingerprint:
    """The code and libraries behind one model, and behind no other."""
    if spec.is_users:
        model = build_model(spec)
        is_adapted = is_ours(type(model).__module__)
        adapter = fingerprint(type(model).__module__) if is_adapted else Fingerprint()
        return fingerprint_user_code(spec) | adapter | Fingerprint(code=model.fingerprint())
    found = Fingerprint()
    for task in (task for task in KINDS if spec.kind in KINDS[task]):
        found |= fingerprint(class_of(spec.kind, task).__module__)
    return found


def digest_user_code(study: Study) -> str:
    """Of the users' own source alone, so that an upgrade of a library or of Nightcast leaves it as it is."""
    sources = [fingerprint_user_code(spec).code for spec in study.user_models.values()]
    return digest_value([digest for code in sources for name, digest in code.items() if not is_ours(name)])


def authorise(stored: ModelSpec, name: str, user_models: Mapping[str, ModelSpec]) -> ModelSpec:
    """Give a spec that was read from a file the code that the study names for it."""
    if not stored.is_users:
        return stored
    same_kind = {own_name: spec for own_name, spec in user_models.items() if spec.kind == stored.kind}
    if not same_kind:
        raise InputError(
            f'The stored model uses "{stored.kind}", which the study does not name, so it is not imported. '
            "Put it back under `models`, or train anew (with `nightcast retrain --accept` for a live model)."
        )
    return stored.with_code(same_kind.get(name, next(iter(same_kind.values()))).code)


def check_models(study: Study) -> None:
    """Refuse a wrong kind or setting, before anything has started."""
    problems = []
    for name, spec in (study.models or {}).items():
        try:
            _check_model(name, spec, study.task)
        except ValidationError as error:
            known_class = spec.kind in KINDS[study.task]
            section = class_of(spec.kind, study.task) if known_class else Model
            problems += explain_errors(error, section, f"models.{name}.")
        except InputError as error:
            problems.append(f"models.{name}: {error}")
    if problems:
        raise InputError("\n".join(problems))


def _check_model(name: str, spec: ModelSpec, task: str) -> None:
    if name in (*BASELINES, MAJORITY) and name != spec.kind:
        raise InputError(f'"{name}" is reserved for the baseline. Rename the model.')
    if spec.kind == AUTO:
        if spec.settings:
            raise InputError("`auto` takes no settings. To change one default model, list it beside `auto`.")
    elif task == "classify":
        build_classifier(spec)
    else:
        build_model(spec)
