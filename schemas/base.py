"""The base classes of settings and of stored documents."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Document(BaseModel):
    """Kept as a JSON file."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def _as_list(value: Any) -> Any:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


OneOrMany = BeforeValidator(_as_list)
Names = Annotated[tuple[str, ...], OneOrMany]
DatesAsText = BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value)
# Each is a date, or two with "/" between them.
Spans = Annotated[tuple[Annotated[str, DatesAsText], ...], OneOrMany]
