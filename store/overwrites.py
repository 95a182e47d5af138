"""Tell whether writing a file would replace, or add to, a study's own data."""

import unicodedata
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from nightcast.schemas.errors import NightcastError
from nightcast.schemas.urls import without_secrets
from nightcast.store.secrets import BlockReader, resolve


def is_read_as(file: str, entry: str, read_block: BlockReader | None = None) -> bool:
    """Whether a file is one of those that an entry of the study stands for. Both are paths or URLs."""
    with suppress(NightcastError):  # a rollback needs none of the data's secrets
        entry = resolve(entry, read_block).url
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
