from dataclasses import dataclass
from itertools import count

import pandas as pd
import pytest

from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.reading import DataProfile
from nightcast.store.sources import gather_sources
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.validate import validate


@dataclass
class Result:
    panel: pd.DataFrame
    layout: Layout
    profile: DataProfile
    raw: bytes

    def __getitem__(self, name):
        """A panel column by the study's name for it, with None where it is missing."""
        column = self.panel[next(label for label in self.panel if label.partition(":")[2] == name)]
        return [None if pd.isna(value) else value for value in column]

    @property
    def times(self):
        return list(pd.Index(self.panel["time"]).astype(str))

    @property
    def next_time(self):
        return self.layout.calendar.times(self.panel["step"].to_numpy()[-1:] + 1).astype(str)[0]

    @property
    def notes(self):
        return "\n".join(note.text for note in self.profile.notes)


@pytest.fixture
def read(tmp_path):
    """Run the three steps on a file's content. `files` holds further files by name."""
    numbers = count()

    def run(content=None, layout=None, files=None, **settings):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        for name, text in ({"a.csv": content} | (files or {})).items():
            if isinstance(text, pd.DataFrame):
                text = text.to_csv(index=False)
            if text is not None:
                (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        data = DataSpec(**{"path": "a.csv", "target": "y"} | settings).rooted(folder)
        table = ingest(folder / "table", gather_sources(data, folder), data, layout)
        out = validate(folder / "panel", build_index(folder / "index", table, data, layout), data, layout)
        panel = out / "panel.parquet"
        return Result(
            pd.read_parquet(panel),
            Layout.read(out / "layout.json"),
            DataProfile.read(out / "reading.json"),
            panel.read_bytes(),
        )

    return run


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def run(*args, **settings):
        with pytest.raises(InputError) as caught:
            read(*args, **settings)
        return str(caught.value)

    return run
