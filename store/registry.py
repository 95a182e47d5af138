"""The model registry of one study. Whoever writes here holds the study's lock.

live                       a link to the current night; switching it is the only commit
nights/TIME/               forecast.csv, report.html, decision.json and, in state/, what the next night needs
registry/versions/vN/      model/, backtest/, sample/ and version.json; never changed
registry/issued/N.parquet  every forecast that has been live; never changed or removed
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nightcast.schemas.errors import InputError
from nightcast.schemas.registry import Decision, State, Version, version_name, version_number
from nightcast.store.files import atomic_write, list_digests, remove
from nightcast.store.results import Result
from nightcast.store.runs import new_folder, switch
from nightcast.store.shared import FOLDER

STATE = "state/state.json"
ISSUED = "state/issued.parquet"
IDLE = "Nothing new in the data or the study, so there is nothing to do."


@dataclass(frozen=True)
class Registry:
    root: Path  # <artifacts>/<name>

    @property
    def live(self) -> Path:
        return self.root / "live"

    @property
    def versions(self) -> Path:
        return self.root / "registry" / "versions"

    @property
    def issued(self) -> Path:
        return self.root / "registry" / "issued"

    @property
    def shared(self) -> Path:
        return self.root.parent / FOLDER

    def night(self) -> Path | None:
        """The live night's own folder; if `live` has been deleted, the latest night's."""
        nights = [self.live.resolve(), *sorted(self.root.glob("nights/[1-9]*"), reverse=True)]
        return next((night for night in nights if (night / STATE).exists()), None)

    def state(self) -> State | None:
        night = self.night()
        return State.read(night / STATE) if night else None

    def required_state(self) -> State:
        if state := self.state():
            return state
        raise InputError(
            f'"{self.root.name}" has no live model in {self.root.parent}. '
            "Start one with `nightcast retrain`, or point --artifacts at the folder that holds it."
        )

    def recover(self) -> None:
        """Finish what a killed writer left undone. A forecast is filed only once it has gone live."""
        for draft in self.root.glob("registry/*/.draft-*"):
            remove(draft)
        if not (night := self.night()):
            return
        if night != self.live.resolve():
            switch(self.live, night)
        record = self.issued / f"{State.read(night / STATE).issued:06d}.parquet"
        if (night / ISSUED).exists() and not record.exists():
            with atomic_write(record, durable=True) as draft:
                shutil.copyfile(night / ISSUED, draft)

    @contextmanager
    def committing(self) -> Iterator[Path]:
        """Give an empty folder, and make it `live` once it is filled."""
        with new_folder(self.root / "nights", self.live) as draft:
            yield draft
        self.recover()

    def names(self) -> list[str]:
        return sorted((path.name for path in self.versions.glob("v[0-9]*")), key=version_number)

    def next_version(self, state: State) -> str:
        """A name that no version has had, be it pruned or left by a night that was killed."""
        return version_name(max([state.versions, *map(version_number, self.names())]) + 1)

    def records(self) -> list[Path]:
        return sorted(self.issued.glob("[0-9]*.parquet"))

    def next_issue(self, state: State) -> int:
        return max([state.issued, *(int(path.stem) for path in self.records())]) + 1

    def version(self, name: str) -> Version:
        return Version.read(self.versions / name / "version.json")

    def add(self, version: Version, parts: Mapping[str, Path]) -> None:
        with atomic_write(self.versions / version.name, durable=True) as draft:
            for name, part in parts.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if part.is_dir() else shutil.copyfile)(part, draft / name)
            version.model_copy(update={"files": list_digests(draft)}).write(draft / "version.json")

    def result(self, changed: bool) -> "NightResult":
        return NightResult(self.live.resolve(), self.live, changed)

    def prune(self, keep: int) -> list[str]:
        """Remove all versions but the champion, the challenger and the last `keep` champions before."""
        self.recover()
        state = self.required_state()
        needed = {state.champion, state.challenger, *state.earlier[-keep:]}
        spare = [name for name in self.names() if name not in needed]
        for name in spare:
            # Renamed first, so that no version is ever half there.
            remove((self.versions / name).rename(self.versions / f".draft-{name}"))
        return spare


@dataclass(frozen=True)
class NightResult(Result):
    FILES = (*Result.FILES, ISSUED)

    live: Path
    changed: bool  # false if there was nothing new, and this is an earlier night
    state: State = field(init=False, repr=False, compare=False)
    decision: Decision = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        decision = Decision.read(self.folder / "decision.json")
        if not self.changed:
            decision = decision.model_copy(update={"promoted": False, "reason": IDLE})
        object.__setattr__(self, "state", State.read(self.folder / STATE))
        object.__setattr__(self, "decision", decision)

    @property
    def summary(self) -> str:
        champion, revision = self.decision.champion, self.state.revision
        if not self.changed:
            return f"{IDLE} The forecast of {champion} stands."
        what = f"revision {revision} of the forecast" if revision else "the forecast"
        issued = f"{champion} issued {what}." if self._files.has(ISSUED) else "The forecast is unchanged."
        return f"{issued} {self.decision.reason}"
