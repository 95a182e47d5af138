"""The `deliver` section of a study file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from nightcast.schemas.base import OneOrMany, Settings
from nightcast.schemas.urls import PLACEHOLDER, is_database, is_web, without_secrets

FILE_ENDINGS = (".csv", ".parquet", ".xlsx")


class Destination(Settings):
    """A file, here or in an object store, or a table in a database."""

    url: str
    table: str | None = Field(default=None, pattern=r"^[^.]+(\.[^.]+)?$")  # TABLE or SCHEMA.TABLE

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, entry: Any) -> Any:
        return {"url": str(entry)} if isinstance(entry, str | Path) else entry

    @model_validator(mode="after")
    def _check_written_out(self) -> Self:
        """What a placeholder stands for is known only at the time of delivery."""
        if ("://" in self.url or not PLACEHOLDER.search(self.url)) and (
            problem := self.problem_with(self.url)
        ):
            raise ValueError(f"{without_secrets(self.url)} {problem}")
        return self

    def problem_with(self, url: str) -> str | None:
        if self.table:
            return None if is_database(url) else "is not a database's URL, such as sqlite:///plans.db"
        if is_database(url):
            return 'needs a table, as in {url: "sqlite:///plans.db", table: forecast}'
        if is_web(url):
            return "is a web address. Give a path, or an object store's URL such as s3://plans/forecast.csv"
        if ending_of(url) not in FILE_ENDINGS and not PLACEHOLDER.search(Path(without_secrets(url)).name):
            return "does not say which format to write. End it in .csv, .parquet or .xlsx"
        return None

    def with_url(self, change: Callable[[str], str]) -> Self:
        return self.model_copy(update={"url": change(self.url)})

    def __str__(self) -> str:
        address = without_secrets(self.url)
        return f'the table "{self.table}" in {address}' if self.table else address


Destinations = Annotated[tuple[Destination, ...], OneOrMany]


def ending_of(url: str) -> str:
    return Path(without_secrets(url)).suffix.lower()
