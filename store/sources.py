"""Find, fetch and hash a study's files. An unchanged rerun stops here, so imports are kept light."""

import glob
import re
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.limits import check_limit
from nightcast.store.files import atomic_write, digest_file, digest_value

RETRY_SECONDS = (1.0, 4.0, 15.0)
TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Source:
    role: str  # "path", "test_path", "future", or "join0", "join1", ...
    name: str  # for messages
    path: Path
    sha256: str


@dataclass(frozen=True)
class Sources:
    files: tuple[Source, ...]

    @property
    def digest(self) -> str:
        return digest_value([(file.role, file.sha256) for file in self.files])

    @property
    def hashes(self) -> dict[str, str]:
        return {file.name: file.sha256 for file in self.files}


def gather_sources(data: DataSpec, downloads: Path) -> Sources:
    found: list[tuple[str, str, Path]] = []
    for key in FILE_KEYS:
        for number, entry in enumerate(getattr(data, key)):
            role = f"join{number}" if key == "join" else key
            if "://" in entry:
                name = PurePosixPath(unquote(urlsplit(_public(entry)).path)).name or _public(entry)
                found.append((role, name, _download(entry, downloads)))
            else:
                found += [(role, path.name, path) for path in _expand(entry, key)]

    # A glob for the data may also match the test, future or joined file beside it.
    others = {path for role, _, path in found if role != "path"}
    own = [item for item in found if item[0] != "path" or item[2] not in others]
    found = list(dict.fromkeys(own if any(role == "path" for role, _, _ in own) else found))

    files, owners = [], dict[str, Path]()
    for role, name, path in found:
        while owners.setdefault(name, path) != path:
            name = f"{path.parent.name}/{name}"
        try:
            check_limit(name, path.stat().st_size, "bytes")
            files.append(Source(role, name, path, digest_file(path)))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return Sources(tuple(files))


def redacted(data: DataSpec) -> DataSpec:
    """The same settings without the credentials and query strings of URLs."""
    return data.model_copy(update={key: tuple(map(_public, getattr(data, key))) for key in FILE_KEYS})


def _public(entry: str) -> str:
    if "://" not in entry:
        return entry
    scheme, _, rest = entry.partition("://")
    # People paste passwords with "/", "?" or "#" unescaped, so "user:" opens credentials up to the next "@".
    rest = re.sub(r"^(?:[^/?#]*@|[^/?#:]*:(?!\d+(?:[/?#]|$))[^@]*@)", "", rest)
    return f"{scheme}://{re.split('[?#;]', rest)[0]}"


def _expand(entry: str, key: str) -> list[Path]:
    path = Path(entry)
    if path.is_file():
        return [path]
    if path.is_dir():
        raise InputError(
            f"data.{key}: {path} is a folder. Name a file, or a pattern such as {path / '*.csv'}."
        )
    # Folders that exist are taken literally, even with brackets in their names.
    root = next(folder for folder in path.parents if folder.is_dir())
    matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    # Excel keeps a lock file, "~$name", beside an open workbook.
    files = [root / match for match in matches if not Path(match).name.startswith("~$")]
    if files := sorted((file for file in files if file.is_file()), key=_natural_order):
        return files
    raise InputError(
        f"data.{key}: no file matches {entry}. Relative paths start from the study file's folder, "
        "or from --data-dir."
    )


def _natural_order(path: Path) -> list[str]:
    """part2 comes before part10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))]


def _download(url: str, downloads: Path) -> Path:
    import logging

    import httpx

    # httpx logs every request's whole URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    shown = _public(url)
    target = downloads / digest_value(url)
    for wait in (*RETRY_SECONDS, None):
        try:
            with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
                cause = f"the server answered {response.status_code}"
                if response.is_success:
                    with atomic_write(target) as draft, draft.open("wb") as file:
                        for chunk in response.iter_bytes():
                            check_limit(shown, file.tell() + len(chunk), "bytes")
                            file.write(chunk)
                    return target
                if response.status_code not in TRANSIENT_STATUSES:
                    raise InputError(f"{shown}: {cause}. Check the address and its credentials.")
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise InputError(
                f"{shown} is not a valid http or https address. Percent-encode any symbols in a password."
            ) from None
        except httpx.HTTPError as error:
            # The error's own text may quote the URL.
            cause = f"the connection failed ({type(error).__name__})"
        if wait is not None:
            time.sleep(wait)
    raise NightcastError(f"{shown} could not be fetched in {len(RETRY_SECONDS) + 1} attempts: {cause}.")
