"""Digests of the source that a module reaches by import, and the versions of the libraries under it."""

import ast
import functools
import importlib.util
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from nightcast.store.files import digest_file, digest_value

ROOT = Path(__file__).parents[1]
# The folders that a run's results can depend on.
FOLDERS = (
    "evaluation",
    "flows",
    "models",
    "nightly",
    "reading",
    "reports",
    "runtime",
    "schemas",
    "store",
    "tasks",
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "ruamel": "ruamel.yaml"}
# In Python 3.11, threads that parse at once can fail with "AST constructor recursion depth mismatch".
_parsing = threading.Lock()


@dataclass(frozen=True)
class Fingerprint:
    code: dict[str, str] = field(default_factory=dict)  # digests, by module
    libraries: dict[str, str] = field(default_factory=dict)  # versions, by distribution

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(self.code | other.code, self.libraries | other.libraries)


def fingerprint(module: str, folder: Path | None = None) -> Fingerprint:
    """Of a module of Nightcast's, of one in `folder`, or of an installed one. Nothing is imported."""
    return _fingerprint_of_ours(module) if is_ours(module) else _follow_imports(module, folder)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == "nightcast"


@functools.cache
def digest_package() -> str:
    """One digest of every source file and template that a run's results can depend on."""
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    files = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return digest_value({path.relative_to(ROOT).as_posix(): digest_file(path) for path in files})


@functools.cache
def library_versions() -> dict[str, str]:
    required = (line for line in metadata.requires("nightcast") or () if 'extra == "dev"' not in line)
    names = sorted(re.split(r"[^\w.-]", line)[0] for line in required)
    return {"python": sys.version.split()[0]} | {name: found for name in names if (found := _version(name))}


def installed_versions() -> dict[str, str]:
    return {"nightcast": metadata.version("nightcast"), **library_versions()}


@functools.cache
def _fingerprint_of_ours(module: str) -> Fingerprint:
    """Once a process. Users' files are read every time, since they are edited while a notebook runs."""
    return _follow_imports(module, None)


def _follow_imports(module: str, folder: Path | None) -> Fingerprint:
    found, waiting, seen = Fingerprint(), [module], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        package, *inner = name.split(".")
        if (root := _source_root(package, folder)) is None:
            found.libraries.update(_versions_of(package))
        elif path := _source_file(root.joinpath(*inner)):
            found.code[name] = digest_file(path)
            # Importing a module runs its package's __init__ too.
            waiting += [*_imports(name, path, found.code[name]), name.rpartition(".")[0] or name]
    return found


def _source_root(package: str, folder: Path | None) -> Path | None:
    """Where a package's source is, if it can be edited. A library is known by its version instead."""
    if is_ours(package):
        return ROOT
    if folder and (_source_file(folder / package) or any((folder / package).glob("*.py"))):
        return folder / package
    return _editable_root(package)


def _editable_root(package: str) -> Path | None:
    if not (origin := _origin(package)) or {"site-packages", "dist-packages"} & set(origin.parts):
        return None
    return origin.parent if origin.name == "__init__.py" else origin.with_suffix("")


def _origin(package: str) -> Path | None:
    if package in sys.stdlib_module_names or package == "__main__":
        return None
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module that was made at run time
        return None
    return Path(spec.origin) if spec and spec.origin else None


def _source_file(base: Path) -> Path | None:
    return next((path for path in (base / "__init__.py", base.with_suffix(".py")) if path.is_file()), None)


@functools.cache
def _imports(module: str, path: Path, digest: str) -> tuple[str, ...]:
    """Those inside functions count too. `digest` only keys the memo."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names: list[str] = []
    with _parsing:
        tree = ast.parse(path.read_bytes(), path)
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return tuple(names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """All that can run: what is under `if TYPE_CHECKING` cannot."""
    for child in ast.iter_child_nodes(node):
        is_for_types = isinstance(child, ast.If) and ast.unparse(child.test).endswith("TYPE_CHECKING")
        if not is_for_types and not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


@functools.cache
def _versions_of(package: str) -> dict[str, str]:
    if package in sys.stdlib_module_names:
        return {}
    names = [_DISTRIBUTIONS.get(package, package)]
    if not _version(names[0]) and _origin(package):
        names = metadata.packages_distributions().get(package, [])  # slow, so only where the name differs
    return {name: found for name in names if (found := _version(name))}


@functools.cache
def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None  # an extra that is not installed
