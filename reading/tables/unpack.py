"""A source's bytes: checked against their hash, and decompressed within the limit."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from typing import Any

from nightcast.reading.log import quote_all
from nightcast.schemas.errors import InputError
from nightcast.schemas.limits import check_limit
from nightcast.store.sources import Source

ZIP = b"PK\x03\x04"
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
CHUNK = 2**24


def read_bytes(source: Source) -> bytes:
    try:
        raw = source.path.read_bytes()
    except OSError as error:
        raise InputError(f"{source.name} cannot be read: {error.strerror}.") from None
    if hashlib.sha256(raw).hexdigest() != source.sha256:
        raise InputError(f"{source.name} changed while it was being read. Run again once it is complete.")
    try:
        for magic, opener in OPENERS.items():
            if raw.startswith(magic):
                return _inflate(opener, raw, source.name)
        return _unzip(raw, source.name) if raw.startswith(ZIP) else raw
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{source.name} is damaged, locked or cut short ({error}). Export or download it again."
        ) from None


def _inflate(opener: Any, raw: bytes, name: str) -> bytes:
    # Measure first, so that a file past the limit is never held in memory.
    size = lines = 0
    with opener(io.BytesIO(raw)) as stream:
        while chunk := stream.read(CHUNK):
            size += len(chunk)
            lines += chunk.count(b"\n") or chunk.count(b"\r")
            if not lines and size >= CHUNK:
                raise InputError(f"{name} is not a table: its first {CHUNK:,} bytes hold no line end.")
            check_limit(f"{name}, once decompressed,", lines - 1, "rows")
            check_limit(f"{name}, once decompressed,", size, "bytes")
        stream.seek(0)
        return stream.read(size)


def _unzip(raw: bytes, name: str) -> bytes:
    """A workbook as it is, or the one file in an archive."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_limit(
            f"{name}, once decompressed,", sum(item.file_size for item in archive.infolist()), "bytes"
        )
        members = [item for item in archive.namelist() if not item.endswith("/") and "__MACOSX" not in item]
        if {"[Content_Types].xml", "mimetype"} & set(members):
            return raw
        if len(members) != 1:
            raise InputError(f"{name} holds {quote_all(members)}. Unpack it, and name the file to read.")
        return archive.read(members[0])
