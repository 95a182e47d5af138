"""Load a study from a file, a mapping or a CSV's name, and explain what is wrong with it."""

import copy
import difflib
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import name_models
from nightcast.schemas.study import Study
from nightcast.schemas.urls import without_secrets, without_secrets_in

MAX_STUDY_BYTES = 1_000_000

StudySource = Study | Mapping[str, Any] | str | Path
Overrides = Sequence[str] | Mapping[str, Any]
M = TypeVar("M", bound=BaseModel)


def load_study(source: StudySource, overrides: Overrides = (), data_dir: str | Path | None = None) -> Study:
    """The study, with its data paths made absolute. Overrides are "key.path=YAML" or {"key.path": value}."""
    settings, folder, label = _gather(source, overrides, data_dir)
    settings.setdefault("name", _default_name(source, settings))
    study = _check(Study, settings, label)
    return study.rooted(folder, Path(str(source)).absolute().parent if is_study_file(source) else Path.cwd())


def load_data(
    source: StudySource, overrides: Overrides = (), data_dir: str | Path | None = None
) -> tuple[DataSpec, str]:
    """The `data` section and the task, for commands that may be given no target yet."""
    settings, folder, label = _gather(source, overrides, data_dir)
    section = settings.get("data")
    if isinstance(section, dict) and not section.get("target"):
        data = _check(DataSpec, section | {"target": ()}, label)
        return data.rooted(folder), "forecast"
    study = load_study(source, overrides, data_dir)
    return study.data, study.task


def is_study_file(source: StudySource) -> bool:
    if not isinstance(source, str | Path) or "://" in str(source):
        return False
    return Path(source).suffix.lower() in (".yaml", ".yml")


def read_settings(path: Path) -> dict[str, Any]:
    """A study file as its author wrote it, before any check."""
    if not path.is_file():
        raise InputError(
            f"{path}: there is no such study file. Check the path, or write one with `nightcast init`."
        )
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(
            f"{path}: a study file may hold at most {MAX_STUDY_BYTES:,} bytes. Is this the data file?"
        )
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected settings such as `data: {{path: sales.csv, target: Sales}}`.")
    return settings


def _gather(
    source: StudySource, overrides: Overrides, data_dir: str | Path | None
) -> tuple[dict[str, Any], Path, str]:
    folder, label = Path.cwd(), "the study"
    if isinstance(source, Study):
        settings = source.model_dump(exclude_unset=True) | {"models": name_models(source.models)}
    elif isinstance(source, Mapping):
        settings = copy.deepcopy(dict(source))
    elif is_study_file(source):
        settings, folder, label = read_settings(Path(source)), Path(source).parent, str(source)
    else:
        settings = {"data": {"path": str(source)}}
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(parse_override, overrides)
    for key, value in pairs:
        _assign(settings, key, value)
    return settings, Path(data_dir or folder).expanduser().absolute(), label


def _parse(text: str | bytes, label: str) -> Any:
    try:
        # YAML 1.2, in which a column called "No" or "On" stays text and a repeated key is an error.
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = without_secrets_in(str(getattr(error, "problem", None) or error))
        raise InputError(
            f"{label}{place}: not valid YAML ({problem}). Mend it, and save it as UTF-8."
        ) from None


def parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key or "://" in key:
        raise InputError(
            f'--set {without_secrets_in(text)}: expected key.path=VALUE, as in "--set horizon=24".'
        )
    return key.strip(), _parse(value, f"--set {key}")


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    if parents[:1] == ["models"]:
        settings["models"] = name_models(settings.get("models"))
    section = settings
    for parent in parents:
        if not isinstance(section.get(parent), dict | None):
            raise InputError(f'--set {key}: "{parent}" holds a value, not further settings. Set it whole.')
        # A copy, since YAML anchors may share one mapping between models.
        section[parent] = dict(section.get(parent) or {})
        section = section[parent]
    section[last] = value


def _default_name(source: StudySource, settings: dict[str, Any]) -> str:
    def first(value: Any) -> str:
        return str(value[0] if isinstance(value, list | tuple) and value else value)

    if is_study_file(source):
        name = Path(str(source)).stem
    else:
        data = settings["data"] if isinstance(settings.get("data"), dict) else {}
        path = without_secrets(first(data.get("path"))).partition("?")[0]
        name = f"{Path(path).stem.strip('<>')}-{first(data.get('target'))}"
    return re.sub(r"[^\w .+()-]+", "_", name).lstrip(" .+()-")[:80] or "study"


def _check(model: type[M], settings: dict[str, Any], label: str) -> M:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        problems = explain_errors(error, model)
        raise InputError(
            "\n".join(f"{label}: {without_secrets_in(problem)}" for problem in problems)
        ) from None


def explain_errors(error: ValidationError, section: type[BaseModel], prefix: str = "") -> list[str]:
    """A sentence for each wrong setting of a section, whose keys all start with `prefix`."""
    known = dict(setting_keys(section, prefix))
    problems: dict[str, str] = {}
    for details in error.errors():
        # A union reports once for each of its members.
        problems.setdefault(*_explain(details, known, prefix))
    return list(problems.values())


def setting_keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Every setting as (its full path, its own key)."""

    def sections(annotation: Any) -> Iterator[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
        for argument in get_args(annotation):
            yield from sections(argument)

    for key, field in model.model_fields.items():
        yield prefix + key, key
        for section in sections(field.annotation):
            yield from setting_keys(section, f"{prefix}{key}.{'NAME.' if key == 'models' else ''}")


def _explain(details: ErrorDetails, known: dict[str, str], prefix: str) -> tuple[str, str]:
    location = [*prefix.split(".")[:-1], *map(str, details["loc"])]
    if details["type"] == "extra_forbidden":
        key = ".".join(location)
        nearest = difflib.get_close_matches(location[-1], set(known.values()), n=1, cutoff=0.6)
        paths = [path for path, own in known.items() if [own] == nearest]
        paths.sort(key=lambda path: -difflib.SequenceMatcher(None, path, key).ratio())
        if not paths:
            return key, f'unknown setting "{key}". Remove it; docs/study-file.md lists the settings.'
        return key, f'unknown setting "{key}". Did you mean "{paths[0]}"?'
    key = ".".join(part for part in location if part not in ("int", "float", "str") and "[" not in part)
    if details["type"] == "missing":
        return key, f'"{key}" is required. Add it{", or pass --target" if key.endswith("target") else ""}.'
    message = details["msg"].removeprefix("Value error, ")
    if details["type"] != "value_error" and "://" not in repr(details["input"]):
        message += f", not {reprlib.repr(details['input'])}"
    sentence = message if message.endswith("?") else f"{message}."
    return key, f"{key}: {sentence}" if key else sentence
