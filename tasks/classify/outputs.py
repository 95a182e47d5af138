"""What the steps of classification write."""

import pandas as pd

from nightcast.schemas.base import Document
from nightcast.schemas.reading import Note
from nightcast.store.refs import Ref


class Partition(Document):
    rows: dict[str, int]  # by part
    notes: list[Note]


class Partitioned(Ref):
    """Labelled rows, each in the part "train", "validation" or "test", and how their inputs were read."""

    ROWS, SUMMARY, LAYOUT = "rows.parquet", "partition.json", "layout.json"

    @property
    def partition(self) -> Partition:
        return Partition.read(self / self.SUMMARY)


class Probabilities(Ref):
    FILE = "probabilities.parquet"

    @property
    def table(self) -> pd.DataFrame:
        return pd.read_parquet(self / self.FILE)
