"""Published files held in memory, so that a result outlives its folder."""

import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Snapshot:
    """Reads the files that match `patterns` at once. Parsing waits, since importing pandas is slow."""

    def __init__(self, folder: Path, patterns: Iterable[str]) -> None:
        self._folder = folder
        self._contents = {path: path.read_bytes() for pattern in patterns for path in folder.glob(pattern)}

    def has(self, name: str) -> bool:
        return self._folder / name in self._contents

    def read_bytes(self, name: str) -> bytes:
        if not self.has(name):
            raise FileNotFoundError(f"No {name} was published in {self._folder}.")
        return self._contents[self._folder / name]

    def read_json(self, name: str) -> Any:
        return json.loads(self.read_bytes(name))

    def read_parquet(self, name: str, **options: Any) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(io.BytesIO(self.read_bytes(name)), **options)
