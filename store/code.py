"""Digests of Nightcast's own code and of the libraries under it."""

import functools
import re
import sys
from importlib import metadata
from pathlib import Path

from nightcast.store.files import digest_file, digest_value

ROOT = Path(__file__).parents[1]
FOLDERS = ("flows", "models", "reading", "reports", "runtime", "schemas", "store", "tasks")

# Imports inside functions count too. A pattern, because parsing would slow the answer to an unchanged run.
_IMPORT = re.compile(r"^\s*(?:from ([\w.]+) import (\([^)]*\)|.+)|import ([\w.]+))", re.MULTILINE)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "ruamel": "ruamel.yaml"}


@functools.cache
def fingerprint(module: str) -> dict[str, dict[str, str]]:
    """The digest of every Nightcast module that `module` reaches by import, and their libraries' versions."""
    code: dict[str, str] = {}
    libraries: set[str] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if not name.startswith("nightcast."):
            libraries.add(name.partition(".")[0])
        elif name not in code and (path := _source_of(name)):
            code[name] = digest_file(path)
            waiting += _imports(path)
    return {"code": code, "libraries": _versions(libraries)}


@functools.cache
def digest_package() -> str:
    """One digest of every source file and template that a run's results can depend on."""
    return digest_value({path.relative_to(ROOT).as_posix(): digest_file(path) for path in _files()})


@functools.cache
def library_versions() -> dict[str, str]:
    imported = {name for path in _files() if path.suffix == ".py" for name in _imports(path)}
    return {"python": sys.version.split()[0], **_versions({name.partition(".")[0] for name in imported})}


def installed_versions() -> dict[str, str]:
    return {"nightcast": metadata.version("nightcast"), **library_versions()}


def _files() -> list[Path]:
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def _source_of(module: str) -> Path | None:
    base = ROOT.joinpath(*module.split(".")[1:])
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None)


def _imports(path: Path) -> list[str]:
    found = []
    for package, names, module in _IMPORT.findall(path.read_text(encoding="utf-8")):
        found += [module or package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return found


def _versions(imported: set[str]) -> dict[str, str]:
    names = sorted(_DISTRIBUTIONS.get(name, name) for name in imported - sys.stdlib_module_names)
    return {name: version for name in names if (version := _version(name))}


@functools.cache
def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None  # an extra that is not installed
