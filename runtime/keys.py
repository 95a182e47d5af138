"""What a step's cache key is made of, and why it differs from last time."""

import inspect
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from nightcast.store.code import fingerprint
from nightcast.store.files import digest_value
from nightcast.tasks.step import Step


def key_parts(step: Step[...], arguments: list[Any]) -> dict[str, str]:
    """A digest for each input, setting, module and library. Only digests, since settings may hold secrets."""
    names = list(inspect.signature(step.function).parameters)[1:]
    parts = {"step:": f"{step.function.__module__}.{step.name}"}
    for name, value in zip(names, arguments, strict=False):
        parts.update(_flatten(name, value))
    for kind, digests in fingerprint(step.function.__module__).items():
        parts.update(
            {f"{kind}:{name.removeprefix('nightcast.')}": digest for name, digest in digests.items()}
        )
    return parts


def explain(parts: dict[str, str], before: dict[str, str] | None) -> str:
    """Why a step had to run, given its key's parts now and when it last ran."""
    if before is None:
        return "not in the cache"
    changed = sorted(name for name in parts | before if parts.get(name) != before.get(name))
    reasons = []
    for kind in ("input", "setting", "code", "libraries"):
        if names := [name.partition(":")[2] for name in changed if name.startswith(f"{kind}:")]:
            reasons.append(f"{kind} changed: {', '.join(names[:5])}{', …' if names[5:] else ''}")
    return "; ".join(reasons) or "its cached result was missing or damaged"


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if hasattr(value, "digest"):
        yield f"input:{name}", value.digest
    elif isinstance(value, BaseModel | dict) and (items := dict(value)):
        if isinstance(value, dict):
            yield f"setting:{name}", digest_value(list(items))  # the order of models matters
        for key, item in items.items():
            yield from _flatten(f"{name}.{key}", item)
    elif isinstance(value, list | tuple) and not all(isinstance(item, str | int | float) for item in value):
        for position, item in enumerate(value):
            yield from _flatten(f"{name}.{position}", item)
    else:
        yield f"setting:{name}", digest_value(value if isinstance(value, int | float | None) else repr(value))
