"""Find the code that a study names, and say what it is made of."""

import hashlib
import importlib
import inspect
import io
import operator
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from nightcast.models.backend import importing_keras
from nightcast.schemas.errors import InputError, cause_of
from nightcast.schemas.models import ModelSpec, UserCode
from nightcast.store.code import Fingerprint, fingerprint, is_ours

# The folder and the source that each of the user's modules was last imported from.
_imported: dict[str, tuple[Path | None, dict[str, str]]] = {}
_importing = threading.RLock()


def find_user_code(spec: ModelSpec) -> Any:
    """The class, function or object that a spec names."""
    code = _code_of(spec)
    if code.given is not None:
        return code.given
    module, _, name = code.name.partition(":")
    try:
        return operator.attrgetter(name)(_import(module, code.folder))
    except Exception as error:
        raise InputError(
            f'"{code.name}" could not be imported ({cause_of(error)}). MODULE:NAME takes a module that is '
            f"installed or is in {code.folder}."
        ) from error


def fingerprint_user_code(spec: ModelSpec) -> Fingerprint:
    code = _code_of(spec)
    if code.given is None:
        return fingerprint(code.name.partition(":")[0], code.folder)
    describer = _Describer()
    describer.dump(code.given)
    digest = hashlib.sha256(describer.bytes.getvalue()).hexdigest()
    # Named by its digest too, since a study may hold two objects of one class.
    found = Fingerprint(code={f"{code.name} {digest[:8]}": digest})
    for module in sorted(describer.modules - {"__main__"}):
        found |= fingerprint(module)
    return found


@contextmanager
def importable(given: Any, names: Iterable[str]) -> Iterator[None]:
    """For the while, let each MODULE.NAME find the class or function of that name that `given` is made of.

    What a notebook, a script or a function defines reaches a worker by value, and no import there finds it.
    """
    describer = _Describer()
    describer.dump(given)
    with _importing, ExitStack() as undo:
        for name in names:
            if len(found := describer.definitions.get(name, set())) != 1:
                continue
            (definition,) = found
            namespace, key = vars(importlib.import_module(definition.__module__)), definition.__name__
            if key in namespace:
                undo.callback(namespace.__setitem__, key, namespace[key])
            else:
                undo.callback(namespace.pop, key)
            namespace[key] = definition
        yield


def _code_of(spec: ModelSpec) -> UserCode:
    if spec.code is None:
        raise InputError(f'"{spec.kind}" is imported only where the study names it.')
    return spec.code


def _import(module: str, folder: Path | None) -> ModuleType:
    """Import a module as it is on disk now: a notebook outlives edits, and two studies may share a name."""
    with _importing:
        sources = fingerprint(module, folder).code
        origin = (folder, {name: digest for name, digest in sources.items() if not is_ours(name)})
        if _imported.setdefault(module, origin) != origin:
            for name in (*_imported[module][1], *origin[1]):
                sys.modules.pop(name, None)
            _imported[module] = origin
        if module in sys.modules:
            return sys.modules[module]
        importlib.invalidate_caches()
        path, writes_bytecode = list(sys.path), sys.dont_write_bytecode
        # Python takes cached bytecode to be current if the file has its old size and second.
        sys.dont_write_bytecode = bool(origin[1])
        sys.path.insert(0, str(folder))
        try:
            with importing_keras():
                return importlib.import_module(module)
        finally:
            # Last, and not gone: the module may import its neighbours later, but must not hide a library.
            sys.path[:] = dict.fromkeys([*path, str(folder)])
            sys.dont_write_bytecode = writes_bytecode


class _Describer(cloudpickle.Pickler):
    """Pickles an object only to hash it, and notes the modules and definitions that the pickle refers to."""

    def __init__(self) -> None:
        self.bytes = io.BytesIO()
        self.modules: set[str] = set()
        self.definitions: dict[str, set[Any]] = {}  # classes and functions, by MODULE.NAME
        super().__init__(self.bytes)

    def reducer_override(self, value: Any) -> Any:
        if inspect.ismodule(value):
            self.modules.add(value.__name__)
        elif inspect.isclass(value) or inspect.isfunction(value):
            self.modules.add(value.__module__ or "__main__")
            self.definitions.setdefault(f"{value.__module__}.{value.__name__}", set()).add(value)
        if inspect.isclass(value) and value.__module__ == "__main__":
            # cloudpickle would give the class a random id. Its methods and plain attributes say what it is.
            members = {name: part for name, part in vars(value).items() if not _is_machinery(name, part)}
            return str, (value.__qualname__,), (value.__bases__, members)
        return super().reducer_override(value)


def _is_machinery(name: str, member: Any) -> bool:
    return name.startswith(("__", "_abc")) and not inspect.isfunction(member)
