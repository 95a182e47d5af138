"""The decorator that makes a function a pipeline step."""

import functools
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from nightcast.store.refs import Ref

P = ParamSpec("P")
R = TypeVar("R", bound=Ref)


class Step(Generic[P, R]):
    """A function that writes files into the folder it is given first.

    Called directly, it runs at once and returns a reference to that folder. Given to a `StepRunner`, it may
    run as a cached Prefect task, keyed on its other arguments, on the modules that it imports, directly or
    not, and on the versions of the libraries that those import. An argument is a JSON value, a pydantic
    model, an object with a content `digest` such as a `Ref`, or a list or dict of these.
    """

    def __init__(
        self, function: Callable[Concatenate[Path, P], None], output: type[R], uses: tuple[str, ...]
    ) -> None:
        self.function, self.output = function, output
        self.name = function.__name__
        self.modules = (function.__module__, *uses)
        functools.update_wrapper(self, function)

    def __call__(self, out: Path, /, *args: P.args, **kwargs: P.kwargs) -> R:
        out.mkdir(parents=True, exist_ok=True)
        self.function(out, *args, **kwargs)
        return self.output.of(out)

    def named(self, *parts: str, cost: float | None = None, is_resident: bool = False) -> "Call[P, R]":
        """One use of the step among several. Its label, such as `train:ridge:test`, is only for people."""
        return Call(self, ":".join(filter(None, (self.name, *parts))), cost, is_resident)

    def bind(self, *args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        """The arguments after the folder, by name."""
        bound = inspect.signature(self.function).bind(Path(), *args, **kwargs).arguments
        return dict(list(bound.items())[1:])

    def __reduce__(self) -> str:
        # Other processes import a step by name.
        return self.function.__name__


@dataclass(frozen=True)
class Call(Generic[P, R]):
    step: Step[P, R]
    label: str
    cost: float | None  # of waiting steps, the costliest goes first, but those with no cost go before all
    is_resident: bool  # it runs in the one worker that keeps large models loaded


def step(
    output: type[R], *, name: str | None = None, uses: tuple[str, ...] = ()
) -> Callable[[Callable[Concatenate[Path, P], None]], Step[P, R]]:
    """`output` is the type of the folder. `uses` names modules that the step loads without importing them."""

    def decorate(function: Callable[Concatenate[Path, P], None]) -> Step[P, R]:
        made = Step(function, output, uses)
        made.name = name or made.name
        return made

    return decorate


def timed(step: Step[..., Any], out: Path, arguments: dict[str, Any]) -> tuple[Ref, float]:
    """Run a step and count its seconds where it runs, so that waiting for a worker is left out."""
    started = time.perf_counter()
    return step(out, **arguments), time.perf_counter() - started
