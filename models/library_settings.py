"""Settings that a model passes on to the library under it."""

import difflib
from collections.abc import Iterable
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from nightcast.models.contract import Estimator


class LibrarySettings(Estimator):
    """Takes its library's own parameters beside its fields, and refuses any other key.

    List it last among a class's bases, since pydantic takes `extra` from the last.
    """

    model_config = ConfigDict(extra="allow")

    def library_parameters(self) -> set[str]:
        """Called only for a key that is no field, so it may import the library."""
        raise NotImplementedError

    @property
    def library_settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _check_library_settings(self) -> Self:
        if self.library_settings:
            check_keys(self, self.library_settings, self.library_parameters())
        return self


def check_keys(model: Estimator, keys: Iterable[str], parameters: set[str]) -> None:
    known = {*type(model).model_fields, *parameters}
    for key in keys:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, n=1, cutoff=0.75)
            advice = f'Did you mean "{nearest[0]}"?' if nearest else "Remove it"
            raise ValueError(f'"{key}" is not a setting of {model.kind}. {advice}')
