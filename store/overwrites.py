"""Tell whether writing a file would replace, or add to, a study's own data."""

import unicodedata
from fnmatch import fnmatchcase
from pathlib import Path

from nightcast.schemas.urls import without_secrets


def is_read_as(file: str, entry: str) -> bool:
    """Whether a file is one of those that `entry` stands for. Both are paths or URLs."""
    if "://" in file or "://" in entry:
        name, pattern = without_secrets(file), without_secrets(entry).rstrip("/")
    elif Path(file).exists() and Path(entry).exists() and Path(file).samefile(entry):
        return True
    else:
        name, pattern = _caseless(Path(file)), _caseless(Path(entry))
    if name == pattern or name.startswith(f"{pattern}/"):
        return True
    # Only "**" reaches into other folders.
    return fnmatchcase(name, pattern.replace("**/", "*")) and (
        "**" in pattern or name.count("/") == pattern.count("/")
    )


def _caseless(path: Path) -> str:
    """macOS and Windows ignore case in names, and macOS also how an accent is encoded."""
    return unicodedata.normalize("NFC", str(path.resolve())).casefold()
