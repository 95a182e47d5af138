"""Find, fetch and hash a study's data. An unchanged rerun stops here, so imports are kept light."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.limits import check_limit
from nightcast.schemas.urls import is_database, is_web, without_secrets
from nightcast.store.files import digest_file, digest_value
from nightcast.store.local_files import find_files, name_of_file, partitions_of
from nightcast.store.retries import with_retries
from nightcast.store.secrets import Address, BlockReader, resolve


@dataclass(frozen=True)
class Source:
    role: str  # "path", "test_path", "future", or "join0", "join1", ...
    name: str  # for messages
    path: Path
    sha256: str
    partitions: tuple[tuple[str, str], ...] = ()  # the columns and values that its folders' names give
    rows_digest: str | None = None  # of a query's rows in any order, if their order has no meaning

    @property
    def content(self) -> str:
        """What tells whether it has changed."""
        return self.rows_digest or self.sha256


@dataclass(frozen=True)
class Sources:
    files: tuple[Source, ...]
    absent: tuple[str, ...] = ()  # why a file of inputs could not be had

    @property
    def digest(self) -> str:
        return digest_value(
            [(file.role, file.content, *file.partitions) for file in self.files] + [*self.absent]
        )

    @property
    def hashes(self) -> dict[str, str]:
        return {file.name: file.content for file in self.files}


class _File(NamedTuple):
    name: str
    path: Path  # on this machine
    rows_digest: str | None = None


def gather_sources(
    data: DataSpec, downloads: Path, may_lack_inputs: bool = False, read_block: BlockReader | None = None
) -> Sources:
    found: list[tuple[str, _File]] = []  # with the role of each
    absent = []
    for key in FILE_KEYS:
        for number, entry in enumerate(getattr(data, key)):
            role = f"join{number}" if key == "join" else key
            try:
                files = _find(resolve(entry, read_block), data, key, number, downloads)
                found += [(role, file) for file in files]
            except NightcastError as error:
                if not may_lack_inputs or key not in ("future", "join"):
                    raise
                absent.append(str(error))

    # A glob for the data may also match the test, future or joined file beside it.
    other_paths = {file.path for role, file in found if role != "path"}
    if any(role == "path" and file.path not in other_paths for role, file in found):
        found = [(role, file) for role, file in found if role != "path" or file.path not in other_paths]

    sources = []
    path_by_name: dict[str, Path] = {}
    for role, (name, path, rows_digest) in dict.fromkeys(found):
        # Files of one name are told apart by their folder.
        while path_by_name.setdefault(name, path) != path:
            name = f"{path.parent.name}/{name}"
        try:
            check_limit(name, path.stat().st_size, "bytes")
            sources.append(Source(role, name, path, digest_file(path), partitions_of(path), rows_digest))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return Sources(tuple(sources), tuple(absent))


def _find(address: Address, data: DataSpec, key: str, number: int, downloads: Path) -> list[_File]:
    """Each file that an entry stands for, fetched if it is not on this machine."""
    if is_database(address.url):
        return [_ask(address, data, key, number, downloads)]
    if "://" not in address.url:
        with address.scrubbing():
            return [_File(name_of_file(path), path) for path in find_files(address.url, key)]
    if is_web(address.url):
        from nightcast.store.web import download

        return [_File(_name_of_url(address), with_retries(address, download, downloads))]
    from nightcast.store.buckets import fetch_objects

    return [_File(name_of_file(path), path) for path in with_retries(address, fetch_objects, downloads)]


def _ask(address: Address, data: DataSpec, key: str, number: int, downloads: Path) -> _File:
    from nightcast.store.queries import digest_rows, has_times, read_query, write_snapshot

    if not (query := data.query_for(key, number)):
        cure = "Write it as {path: URL, query: SQL}" if key in ("future", "join") else "Add data.query"
        raise InputError(
            f"data.{key}: {address.shown} is taken for a database, and has no query. {cure}, "
            'with a query such as "select * from sales".'
        )
    rows = with_retries(address, read_query, query)
    if not len(rows) and key != "future":
        raise InputError(f"data.{key}: the query gave no rows from {address.shown}. Check its conditions.")
    is_unordered = not data.depends_on_row_order and (data.time or has_times(rows))
    name = f"data.{key} query {number + 1}" if len(getattr(data, key)) > 1 else f"data.{key} query"
    return _File(name, write_snapshot(rows, downloads), digest_rows(rows) if is_unordered else None)


def _name_of_url(address: Address) -> str:
    shown = without_secrets(address.shown)
    path = shown.partition("://")[2].partition("/")[2]
    return PurePosixPath(unquote(path)).name or shown
