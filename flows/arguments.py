"""From a Python caller's arguments to a study: settings as keywords, and frames in place of files."""

import difflib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from pydantic import PrivateAttr

from nightcast.schemas import loading
from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.frames import frame_label, label_in
from nightcast.schemas.loading import Overrides, StudySource
from nightcast.schemas.study import Study
from nightcast.store.files import atomic_write

S = TypeVar("S", bound=Study)

# The entry points' own keywords, to suggest for a misspelt one.
OPTIONS = ("overrides", "artifacts", "data_dir", "workers", "refresh", "accept", "seconds", "trials")


class Frame(Protocol):
    """A table of pandas, polars, pyarrow or any other library that has the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class StudyWithFrames(Study):
    """It holds its own copy of each frame. Among its paths, a label such as `<frame>` stands for each."""

    _frames: dict[str, bytes] = PrivateAttr(default_factory=dict)  # as parquet, by label


def build_study(
    source: StudySource | Frame, overrides: Overrides, data_dir: str | Path | None, keywords: dict[str, Any]
) -> Study:
    changes: dict[str, Any] = {}
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(loading.parse_override, overrides)
    for key, value in [*pairs, *_as_overrides(keywords)]:
        changes.pop(key, None)  # so that the later one is also applied later
        changes[key] = value
    if not isinstance(source, Study | Mapping | str | os.PathLike):
        source = {"data": _data_section(source, changes)}

    frames: dict[str, Any] = {}
    carried = source._frames if isinstance(source, StudyWithFrames) else {}
    if isinstance(source, Mapping):
        source = {key: _with_labels(key, value, frames) for key, value in source.items()}
    changes = {key: _with_labels(key, value, frames) for key, value in changes.items()}
    for key, query in (("data.path", "data.query"), ("data.future", "data.future_query")):
        if isinstance(path := changes.get(key), str) and path in frames:
            changes.setdefault(query, None)  # the frame takes the place of the study's database
    study = loading.load_study(source, changes, data_dir)

    labels = [label for key in FILE_KEYS for path in getattr(study.data, key) if (label := label_in(path))]
    if lacking := [label for label in labels if label not in frames and label not in carried]:
        raise InputError(f"The study's {lacking[0]} is not in a file. Pass it again, as in path=frame.")
    if not labels:
        return study
    held = _recast(study, StudyWithFrames, {label: label for label in labels})
    held._frames = {
        label: _as_parquet(label, frames[label], study.data) if label in frames else carried[label]
        for label in labels
    }
    return held


def with_snapshots(study: Study, folder: Path) -> Study:
    """The same study, reading its frames from files that this writes in `folder`."""
    if not isinstance(study, StudyWithFrames):
        return study
    paths = {label: str(_write(folder, label, content)) for label, content in study._frames.items()}
    return _recast(study, Study, paths)


def as_file(data: Any, study: Study, folder: Path) -> str | Path:
    """`data` itself if it names a file; for a frame, a snapshot in `folder`."""
    if isinstance(data, str | Path):
        return data
    _check_frame(data)
    label = frame_label("path")
    return _write(folder, label, _as_parquet(label, data, study.data))


def _as_overrides(keywords: dict[str, Any]) -> list[tuple[str, Any]]:
    pairs = []
    for name, value in keywords.items():
        if name == "data":
            section = value if isinstance(value, Mapping) else {"path": value}
            pairs += [(f"data.{key}", each) for key, each in section.items()]
        elif name in Study.model_fields:
            pairs.append((name, value))
        elif name in DataSpec.model_fields:
            pairs.append((f"data.{name}", value))
        else:
            raise InputError(f'unknown setting "{name}". {_suggest(name)}')
    return [(key, _plain(value)) for key, value in pairs]


def _suggest(name: str) -> str:
    spellings = {own: f'"{own}"' for own in (*Study.model_fields, *DataSpec.model_fields, *OPTIONS)}
    for path, own in loading.setting_keys(Study):
        if path.count(".") == 1:
            spellings.setdefault(own, f'{path.partition(".")[0]}={{"{own}": ...}}')
    if nearest := difflib.get_close_matches(name, spellings, n=1):
        return f"Did you mean {spellings[nearest[0]]}?"
    return "Remove it; docs/study-file.md lists the settings."


def _plain(value: Any) -> Any:
    """Paths as text; NumPy's numbers and arrays, and pandas' indexes, as Python's own."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") and not _is_frame(value) else value


def _data_section(frame: Any, changes: dict[str, Any]) -> dict[str, Any]:
    from nightcast.reading.tables.frames import implied_settings

    _check_frame(frame)
    stated = {key.removeprefix("data."): value for key, value in changes.items() if key.startswith("data.")}
    section = {"path": frame, **implied_settings(frame, stated)}
    if "target" not in section | stated:
        raise InputError('Name the column to forecast, as in target="sales".')
    return section


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__")


def _check_frame(value: Any) -> None:
    if not _is_frame(value):
        cure = "Call its collect() first" if hasattr(value, "collect") else "Put it in a pandas DataFrame"
        raise InputError(f"This {type(value).__name__} is not a study, a file's name or a frame. {cure}.")


def _with_labels(setting: str, value: Any, frames: dict[str, Any]) -> Any:
    """A setting's value with a label in place of each frame, which goes into `frames`."""
    if setting == "data" and _is_frame(value):
        value = {"path": value}
    if setting == "data" and isinstance(value, Mapping):
        return {key: _with_labels(f"data.{key}", each, frames) for key, each in value.items()}
    section, _, key = str(setting).partition(".")
    if section != "data" or key not in FILE_KEYS:
        return value

    def replace(entry: Any, position: int) -> Any:
        if isinstance(entry, Mapping) and "path" in entry:  # a join with its delay
            return {**entry, "path": replace(entry["path"], position)}
        if _is_frame(entry):
            frames[frame_label(key, position)] = entry
            return frame_label(key, position)
        return os.fspath(entry) if isinstance(entry, os.PathLike) else entry

    if isinstance(value, list | tuple):
        return [replace(entry, position) for position, entry in enumerate(value)]
    return replace(value, 0)


def _as_parquet(label: str, frame: Any, data: DataSpec) -> bytes:
    from nightcast.reading.tables.frames import as_parquet  # a study of files may need no pandas

    return as_parquet(label, frame, data)


def _write(folder: Path, label: str, content: bytes) -> Path:
    """In a folder named by the content, so that an unchanged frame is an unchanged file."""
    path = folder / hashlib.sha256(content).hexdigest() / label
    with atomic_write(path) as draft:
        draft.write_bytes(content)
    return path


def _recast(study: Study, kind: type[S], paths: dict[str, str]) -> S:
    """The study as a `kind`, with these paths for its frames' labels."""
    files = {
        key: tuple(paths.get(label_in(path) or "", path) for path in getattr(study.data, key))
        for key in FILE_KEYS
    }
    settings: dict[str, Any] = {**dict(study), "data": study.data.model_copy(update=files)}
    return cast(S, kind.model_construct(set(study.model_fields_set), **settings))
