"""Find, fetch and hash a study's files. An unchanged rerun stops here, so imports are kept light."""

import glob
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.limits import check_limit
from nightcast.schemas.urls import without_secrets
from nightcast.store.files import atomic_write, digest_file, digest_value

RETRY_SECONDS = (1.0, 4.0, 15.0)
TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)

PARTITION = re.compile(r"[^=]+=.*")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
PART_FILE = re.compile(r"part[-.]\d.*|.*\.(parquet|parq|pq)")
# Excel's lock beside an open workbook, and the markers that Spark and Dask leave beside their files.
NOT_DATA = re.compile(r"~\$|_SUCCESS$|_(common_)?metadata$|_(started|committed)_")


@dataclass(frozen=True)
class Source:
    role: str  # "path", "test_path", "future", or "join0", "join1", ...
    name: str  # for messages
    path: Path
    sha256: str
    partitions: tuple[tuple[str, str], ...] = ()  # the columns and values that its folders' names give


@dataclass(frozen=True)
class Sources:
    files: tuple[Source, ...]
    absent: tuple[str, ...] = ()  # why a file of inputs could not be had

    @property
    def digest(self) -> str:
        return digest_value(
            [(file.role, file.sha256, *file.partitions) for file in self.files] + [*self.absent]
        )

    @property
    def hashes(self) -> dict[str, str]:
        return {file.name: file.sha256 for file in self.files}


def gather_sources(data: DataSpec, downloads: Path, may_lack_inputs: bool = False) -> Sources:
    found: list[tuple[str, str, Path]] = []  # role, name, path
    absent = []
    for key in FILE_KEYS:
        for number, entry in enumerate(getattr(data, key)):
            role = f"join{number}" if key == "join" else key
            try:
                found += [(role, name, path) for name, path in _find(entry, key, downloads)]
            except NightcastError as error:
                if not may_lack_inputs or key not in ("future", "join"):
                    raise
                absent.append(str(error))

    # A glob for the data may also match the test, future or joined file beside it.
    other_paths = {path for role, _, path in found if role != "path"}
    if any(role == "path" and path not in other_paths for role, _, path in found):
        found = [
            (role, name, path) for role, name, path in found if role != "path" or path not in other_paths
        ]

    files = []
    path_by_name: dict[str, Path] = {}
    for role, name, path in dict.fromkeys(found):
        # Files of one name are told apart by their folder.
        while path_by_name.setdefault(name, path) != path:
            name = f"{path.parent.name}/{name}"
        try:
            check_limit(name, path.stat().st_size, "bytes")
            files.append(Source(role, name, path, digest_file(path), _partitions(path)))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return Sources(tuple(files), tuple(absent))


def _find(entry: str, key: str, downloads: Path) -> list[tuple[str, Path]]:
    """Each file that an entry stands for: its name in messages, and where it is on this machine."""
    if "://" in entry:
        return [(_name_of_url(entry), _download(entry, downloads))]
    return [(_name_of_file(path), path) for path in _expand(entry, key)]


def _name_of_url(url: str) -> str:
    address = without_secrets(url)
    path = address.partition("://")[2].partition("/")[2]
    return PurePosixPath(unquote(path)).name or address


def _name_of_file(path: Path) -> str:
    return "/".join([*_partition_folders(path), path.name])


def _expand(entry: str, key: str) -> list[Path]:
    path = Path(entry)
    if path.is_file():
        return [path]
    if path.is_dir():
        files = _files_of_table(path, key)
    else:
        # Folders that exist are taken literally, even with brackets in their names.
        root = next(folder for folder in path.parents if folder.is_dir())
        matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        files = []
        for match in (root / name for name in matches):
            if match.is_dir() and PARTITION.fullmatch(match.name):
                files += _files_of_table(match, key)
            elif match.is_file() and not NOT_DATA.match(match.name):
                files.append(match)
    if not files:
        raise InputError(
            f"data.{key}: no file matches {entry}. Relative paths start from the study file's folder, "
            "or from --data-dir."
        )
    return sorted(set(files), key=_natural_order)


def _files_of_table(folder: Path, key: str) -> list[Path]:
    """The files of a folder that holds one table, as Spark, Hive, Dask and pandas write it."""
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"data.{key}: {folder} is a Delta table, whose files include rows that were since changed or "
            "deleted. Export it as plain parquet."
        )
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "_", "~$"))]
    partitions = [entry for entry in entries if entry.is_dir() and PARTITION.fullmatch(entry.name)]
    files = [entry for entry in entries if entry.is_file()]
    if partitions:
        parts = [file for file in files if PART_FILE.fullmatch(file.name)]
        return parts + [file for partition in partitions for file in _files_of_table(partition, key)]
    if PARTITION.fullmatch(folder.name) or (files and all(PART_FILE.fullmatch(file.name) for file in files)):
        return files
    raise InputError(
        f"data.{key}: {folder} is a folder. Name a file, or a pattern such as {folder / '*.csv'}."
    )


def _partition_folders(path: Path) -> list[str]:
    """The folders named COLUMN=VALUE directly above a file, outermost first."""
    return list(takewhile(PARTITION.fullmatch, reversed(path.parent.parts)))[::-1]


def _partitions(path: Path) -> tuple[tuple[str, str], ...]:
    pairs = (folder.split("=", 1) for folder in _partition_folders(path))
    return tuple((unquote(name), "" if value == NULL_PARTITION else unquote(value)) for name, value in pairs)


def _natural_order(path: Path) -> list[str]:
    """part2 comes before part10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))]


class _PassingFault(Exception):
    """One that another attempt may not meet."""


def _download(url: str, downloads: Path) -> Path:
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

    attempts = len(RETRY_SECONDS) + 1
    retrying = Retrying(
        retry=retry_if_exception_type(_PassingFault),
        stop=stop_after_attempt(attempts),
        wait=wait_chain(*map(wait_fixed, RETRY_SECONDS)),
        reraise=True,
    )
    try:
        return retrying(_fetch, url, downloads / digest_value(url))
    except _PassingFault as fault:
        raise NightcastError(
            f"{without_secrets(url)} could not be fetched in {attempts} attempts: {fault}."
        ) from None


def _fetch(url: str, target: Path) -> Path:
    import logging

    import httpx

    # httpx logs every request's whole URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    shown = without_secrets(url)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
            cause = f"the server answered {response.status_code}"
            if response.status_code in TRANSIENT_STATUSES:
                raise _PassingFault(cause)
            if not response.is_success:
                raise InputError(f"{shown}: {cause}. Check the address and its credentials.")
            with atomic_write(target) as draft, draft.open("wb") as file:
                for chunk in response.iter_bytes():
                    check_limit(shown, file.tell() + len(chunk), "bytes")
                    file.write(chunk)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise InputError(
            f"{shown} is not a valid http or https address. Percent-encode any symbols in a password."
        ) from None
    except httpx.HTTPError as error:
        # The error's own text may quote the URL.
        raise _PassingFault(f"the connection failed ({type(error).__name__})") from None
    return target
