"""The files that a path, a pattern or a partitioned folder stands for."""

import glob
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from nightcast.schemas.errors import InputError

PARTITION = re.compile(r"[^=]+=.*")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
PART_FILE = re.compile(r"part[-.]\d.*|.*\.(parquet|parq|pq)")
# Excel's lock beside an open workbook, and the markers that Spark and Dask leave beside their files.
NOT_DATA = re.compile(r"~\$|_SUCCESS$|_(common_)?metadata$|_(started|committed)_")
HIDDEN = (".", "_", "~$")
IS_DELTA = "is a Delta table, whose files include rows that were since changed or deleted. Export it as plain parquet."


def find_files(entry: str, key: str) -> list[Path]:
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
    return sorted(set(files), key=natural_order)


def _files_of_table(folder: Path, key: str) -> list[Path]:
    """The files of a folder that holds one table, as Spark, Hive, Dask and pandas write it."""
    if (folder / "_delta_log").is_dir():
        raise InputError(f"data.{key}: {folder} {IS_DELTA}")
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(HIDDEN)]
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


def partitions_of(path: Path) -> tuple[tuple[str, str], ...]:
    pairs = (folder.split("=", 1) for folder in _partition_folders(path))
    return tuple((unquote(name), "" if value == NULL_PARTITION else unquote(value)) for name, value in pairs)


def natural_order(path: Path) -> list[str]:
    """part2 comes before part10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))]


def name_of_file(path: Path) -> str:
    return "/".join([*_partition_folders(path), path.name])
