"""The addresses in a study: where relative ones start, and what may be shown of them.

A URL's credentials and query string may be secret. A placeholder only names a secret, so it may be shown.
"""

import re
from pathlib import Path
from urllib.parse import quote, unquote

PLACEHOLDER = re.compile(
    r"\$\{(?P<variable>[A-Za-z_]\w*)\}|\{\{\s*prefect\.blocks\.secret\.(?P<block>[a-z0-9-]+)\s*\}\}"
)
DATABASE_FILE = re.compile(r"(?P<scheme>(?:sqlite|duckdb)(?:\+\w+)?:///)(?P<file>(?!file:|:memory:)[^?]+.*)")
HARMLESS_OPTION = re.compile(r"(sslmode|sslrootcert|host|port|driver|charset|anon|endpoint_url)=[^@]*")
LEFT_OUT = (
    "A URL is written without its credentials and query string. If the server needs them, add them, "
    "with ${NAME} for a secret in the environment."
)


def is_database(entry: str) -> bool:
    """Any URL is a database's, unless its scheme is that of a web server or a store of files."""
    if "://" not in entry:
        return False
    from fsspec import available_protocols

    return scheme_of(entry) not in available_protocols()


def is_web(entry: str) -> bool:
    return scheme_of(entry) in ("http", "https")


def sqlite_file(url: str) -> Path | None:
    database = DATABASE_FILE.fullmatch(url)
    return (
        Path(unquote(database["file"].partition("?")[0])) if database and url.startswith("sqlite") else None
    )


def scheme_of(url: str) -> str:
    return url.partition("://")[0].lower()


def rooted(entry: str, folder: Path) -> str:
    """A relative path, or that of a SQLite file, made absolute from `folder`."""
    if "://" not in entry:
        return str(folder / Path(entry).expanduser())
    if database := DATABASE_FILE.fullmatch(entry):
        escaped = re.sub("[%?#;]", lambda symbol: quote(symbol[0]), str(folder))
        return database["scheme"] + rooted(database["file"], Path(escaped))
    return entry


def split_credentials(url: str) -> tuple[str, str]:
    """What follows "://", as the credentials and the rest.

    People paste passwords with "@", "/", "?" or "#" unescaped, so after "user:" they run to the last "@".
    """
    rest = url.partition("://")[2]
    authority = re.split("[/?#]", rest)[0]
    credentials = (rest if ":" in authority else authority).rpartition("@")[0]
    return credentials, rest.removeprefix(f"{credentials}@")


def split_options(url: str) -> tuple[str, str]:
    """What follows the credentials, as the host and path, and the query string."""
    # In an object's key, these symbols may be part of a name or a pattern.
    separator = "[?#;]" if is_web(url) else "[?#;](?=[^/?]*=)"
    address, *options = re.split(separator, split_credentials(url)[1], maxsplit=1)
    return address, "".join(options)


def is_ambiguous(url: str) -> bool:
    """Whether its last "@" could as well be in a query string as at the end of a password."""
    return bool(re.search("[?#;].*=", split_credentials(url)[0]))


def without_secrets(entry: str) -> str:
    """A URL's scheme, host and path. A file's path comes back as it is."""
    if "://" not in entry:
        return entry
    address = "..." if is_ambiguous(entry) else split_options(entry)[0]
    return f"{entry.partition('://')[0]}://{address}"


def without_secrets_in(text: str) -> str:
    """A message that may quote URLs."""
    return re.sub(r"[\w+]+://\S+", lambda url: without_secrets(url[0]), text)


def redacted(entry: str) -> str:
    """An address to write in a file: it keeps its placeholders, and the options that are never secret."""
    if "://" not in entry or is_ambiguous(entry):
        return without_secrets(entry)
    scheme, credentials = entry.partition("://")[0], split_credentials(entry)[0]
    address, query = split_options(entry)
    is_user_alone = credentials and ":" not in credentials and is_database(entry)
    if is_user_alone or PLACEHOLDER.fullmatch(credentials.split(":", 1)[-1]):
        address = f"{credentials}@{address}"
    options = [
        option
        for option in query.split("&")
        if HARMLESS_OPTION.fullmatch(option) or PLACEHOLDER.fullmatch(option.split("=", 1)[-1])
    ]
    return f"{scheme}://{address}?{'&'.join(options)}" if options else f"{scheme}://{address}"
