"""The decorator that makes a function a pipeline step."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec

from nightcast.store.refs import Ref

P = ParamSpec("P")


class Step(Generic[P]):
    """A function that writes files into the folder it is given first.

    Called directly, it runs at once and returns a reference to that folder. Given to a flow's `Work`, it runs
    as a cached Prefect task, keyed on its other arguments, on the Nightcast modules that it imports, directly
    or not, and on the versions of the libraries that those import. An argument is a JSON value, a pydantic
    model, an object with a content `digest` such as a `Ref`, or a list or dict of these.
    """

    def __init__(self, function: Callable[Concatenate[Path, P], None]) -> None:
        self.function = function
        self.name = function.__name__
        functools.update_wrapper(self, function)

    def __call__(self, out: Path, /, *args: P.args, **kwargs: P.kwargs) -> Ref:
        out.mkdir(parents=True, exist_ok=True)
        self.function(out, *args, **kwargs)
        return Ref.of(out)

    def __reduce__(self) -> str:
        # Other processes import a step by name.
        return self.name


def step(function: Callable[Concatenate[Path, P], None]) -> Step[P]:
    return Step(function)


def timed(step: Step[...], out: Path, arguments: list[Any]) -> tuple[Ref, float]:
    """Run a step and count its seconds where it runs, so that waiting for a worker is left out."""
    started = time.perf_counter()
    return step(out, *arguments), time.perf_counter() - started
