"""Put secrets in the place of an address's placeholders, and keep them out of messages."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.urls import (
    DATABASE_FILE,
    PLACEHOLDER,
    rooted,
    split_credentials,
    without_secrets,
    without_secrets_in,
)

# Gives the value of the Prefect Secret block of that name.
BlockReader = Callable[[str], str]

SECRET_OPTION = re.compile(r"[?&;][^=&]*(?:pass|pwd|secret|token|key|sig|odbc)[^=&]*=([^&]+)", re.IGNORECASE)
SHORTEST_FRAGMENT = 4


@dataclass(frozen=True)
class Address:
    shown: str  # for messages
    url: str = field(repr=False)  # or a file's path; only to connect with
    placeholders: dict[str, str] = field(repr=False)  # by the secret that each stands for

    def scrub(self, text: str) -> str:
        """A message without this address's secrets. Drivers quote what they were given."""
        hidden = dict.fromkeys(_secrets_written_in(self.url), "***") | self.placeholders
        spellings = {
            spelling: stand_in
            for secret, stand_in in hidden.items()
            for spelling in (secret, quote(secret, safe=""), unquote(secret))
            if spelling
        }
        if spellings:
            longest_first = "|".join(map(_as_pattern, sorted(spellings, key=len, reverse=True)))
            text = re.sub(longest_first, lambda found: spellings[found[0]], text)
        return without_secrets_in(text)

    @contextmanager
    def scrubbing(self) -> Iterator[None]:
        """Let no error out with a secret in its message, or in that of its cause."""
        try:
            yield
        except NightcastError as error:
            raise type(error)(self.scrub(str(error))) from None
        except Exception as error:
            raise NightcastError(f"{self.shown}: {self.scrub(summary_of(error))}") from None


def resolve(entry: str, read_block: BlockReader | None = None) -> Address:
    """The address that an entry of the study stands for."""
    first = PLACEHOLDER.search(entry)
    values = {found[0]: _look_up(found, read_block) for found in PLACEHOLDER.finditer(entry)}
    folder = None
    if first and "://" not in entry and entry[: first.start()].endswith("/"):
        # The study's folder was put before it, though it may stand for a whole URL or an absolute path.
        folder, entry = Path(entry[: first.start()]), entry[first.start() :]

    def fill(found: re.Match[str]) -> str:
        value = values[found[0]]
        return quote(value, safe="") if _needs_escaping(entry, found.start()) else value

    url = PLACEHOLDER.sub(fill, entry)
    if folder:
        url = rooted(url, folder)
    elif file := DATABASE_FILE.fullmatch(entry):
        url = file["scheme"] + resolve(file["file"], read_block).url
    return Address(without_secrets(entry), url, {value: name for name, value in values.items()})


def summary_of(error: BaseException) -> str:
    """A library's error in one sentence. SQLAlchemy's own text would add the statement and its values."""
    cause = getattr(error, "orig", None) or error
    lines = str(cause).strip().splitlines() or [type(cause).__name__]
    return f"{' '.join(lines[0].split()).rstrip('.')}."


def _look_up(placeholder: re.Match[str], read_block: BlockReader | None) -> str:
    if name := placeholder["variable"]:
        if not os.environ.get(name):
            raise InputError(
                f"The study uses {placeholder[0]}, and the variable {name} is empty or not set. Set it where "
                "Nightcast runs: for a deployment, that is the worker's environment."
            )
        return os.environ[name]
    if read_block is None:
        raise InputError(f"{placeholder[0]} cannot be read here. Use ${{NAME}} and an environment variable.")
    return read_block(placeholder["block"])


def _needs_escaping(entry: str, position: int) -> bool:
    """Whether that position is in a URL's credentials, or is an option's value."""
    _, is_url, before = entry[:position].partition("://")
    is_credential = is_url and len(before) < len(split_credentials(entry)[0])
    return bool(is_credential or re.search(r"[?&][\w-]+=$", entry[:position]))


def _secrets_written_in(url: str) -> list[str]:
    """With the pieces of a password, since a driver may take one of them for the host."""
    password = split_credentials(url)[0].partition(":")[2]
    pieces = [piece for piece in re.split("[@/?#:;&=]", password) if len(piece) >= SHORTEST_FRAGMENT]
    return [password, *pieces, *SECRET_OPTION.findall(url)]


def _as_pattern(secret: str) -> str:
    """A short one counts only as a whole word, or a user called "me" would be cut out of "name"."""
    return re.escape(secret) if len(secret) > SHORTEST_FRAGMENT else rf"(?<!\w){re.escape(secret)}(?!\w)"
