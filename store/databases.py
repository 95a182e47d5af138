"""Connect to a database by its URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

import sqlalchemy as sql

from nightcast.schemas.errors import InputError, missing_extra
from nightcast.schemas.urls import is_ambiguous, scheme_of, split_credentials, sqlite_file
from nightcast.store.secrets import Address, summary_of

POSTGRESQL = ("postgresql", "postgres")
CONNECT_SECONDS = 30


def standard_url(address: Address) -> str:
    """The URL with every symbol in its credentials escaped, as drivers need them."""
    credentials, rest = split_credentials(address.url)
    if not credentials or is_ambiguous(address.url):
        url = address.url
    else:
        escaped = ":".join(quote(unquote(part), safe="") for part in credentials.split(":", 1))
        url = f"{scheme_of(address.url)}://{escaped}@{rest}"
    if scheme_of(url) in POSTGRESQL and "connect_timeout=" not in url:
        url += f"{'&' if '?' in url else '?'}connect_timeout={CONNECT_SECONDS}"
    return url


@contextmanager
def connect(address: Address) -> Iterator[sql.Connection]:
    if scheme_of(address.url).startswith("sqlite") and not sqlite_file(address.url):
        raise InputError(
            f"{address.shown} names no file. Write sqlite:///sales.db for one beside the study file, "
            "or sqlite:////srv/sales.db for an absolute path."
        )
    is_postgresql = scheme_of(address.url) in POSTGRESQL
    try:
        url = sql.make_url(standard_url(address))
        engine = sql.create_engine(
            url.set(drivername="postgresql+psycopg") if is_postgresql else url, poolclass=sql.NullPool
        )
    except ImportError as error:
        if is_postgresql:
            raise missing_extra(address.shown, "postgres") from None
        raise InputError(f"{address.shown} needs its driver installed: {summary_of(error)}") from None
    except sql.exc.NoSuchModuleError:
        raise InputError(
            f'{address.shown}: nothing installed knows "{scheme_of(address.url)}://". Check its spelling, '
            "or install that database's SQLAlchemy dialect."
        ) from None
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(
            f"{address.shown} is not a database's URL, such as postgresql://me:${{PASSWORD}}@host:5432/sales."
        ) from None
    with engine.connect() as connection:
        yield connection


def may_pass(error: Exception) -> bool:
    """Whether another attempt may succeed. Drivers raise one class for a lost server and a wrong password."""
    causes = (
        r"refused|closed|reset|lost|gone away|terminat|time(d )?out|starting up|shutting down|recovery"
        r"|too many|is locked|deadlock|translate host|resolve host|unreachable|no route|EOF"
    )
    return bool(re.search(rf"(?i)\b({causes})", re.sub(r'".*?"', "", summary_of(error))))
