"""What a step's cache key is made of, and why it differs from last time."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from nightcast.models.kinds import fingerprint_model
from nightcast.schemas.models import ModelSpec
from nightcast.store.code import Fingerprint, fingerprint
from nightcast.store.files import digest_value
from nightcast.tasks.step import Step


def key_parts(step: Step[..., Any], arguments: dict[str, Any]) -> dict[str, str]:
    """A digest for each input, setting, module and library. Only digests, since settings may hold secrets."""
    parts = {"step:": f"{step.function.__module__}.{step.name}"}
    for name, value in arguments.items():
        parts.update(_flatten(name, value))
    for module in step.modules:
        parts.update(_code_parts(fingerprint(module)))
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


def _code_parts(found: Fingerprint) -> Iterator[tuple[str, str]]:
    yield from ((f"code:{name.removeprefix('nightcast.')}", digest) for name, digest in found.code.items())
    yield from ((f"libraries:{name}", version) for name, version in found.libraries.items())


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    is_ordered = isinstance(value, dict)  # the order of models matters, and that of settings does not
    if isinstance(value, ModelSpec):
        # A model's code counts only for the steps that are handed that model.
        yield from _code_parts(fingerprint_model(value))
        value = value.model_dump()
    if hasattr(value, "digest"):
        yield f"input:{name}", value.digest
    elif isinstance(value, BaseModel | dict) and (items := dict(value)):
        if is_ordered:
            yield f"setting:{name}", digest_value(list(items))
        for key, item in items.items():
            yield from _flatten(f"{name}.{key}", item)
    elif isinstance(value, list | tuple) and not all(isinstance(item, str | int | float) for item in value):
        for position, item in enumerate(value):
            yield from _flatten(f"{name}.{position}", item)
    else:
        yield f"setting:{name}", digest_value(value if isinstance(value, int | float | None) else repr(value))
