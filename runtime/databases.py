"""The databases of the Prefect servers that Nightcast starts.

A server migrates its database to its own version of Prefect, which another installation may then fail to
read. So these are kept apart from the user's `prefect.db`.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any


def nightcast_home() -> Path:
    """Nightcast's folder within Prefect's."""
    from prefect.settings import get_current_settings

    return get_current_settings().home.absolute() / "nightcast"


def usual_home() -> Path:
    """The same, unless a settings file moves Prefect's folder. This needs no import of Prefect."""
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().absolute() / "nightcast"


def connection_url(database: Path) -> str:
    return f"sqlite+aiosqlite:///{database}"


def database_settings(database: Path) -> dict[str, str]:
    """The environment variables that put a server on `database`, whatever the user's own settings say."""
    return {
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": connection_url(database),
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "true",
        "PREFECT_SERVER_MEMO_STORE_PATH": str(database.with_suffix(".memo.toml")),
    }


def query(database: Path, statement: str, *parameters: str) -> list[Any]:
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(statement, parameters).fetchall()


def find_damage(database: Path) -> str | None:
    """What SQLite finds wrong with a database. One that is absent or busy is not damaged."""
    try:
        is_whole = query(database, "PRAGMA quick_check(1)") == [("ok",)]
    except sqlite3.OperationalError:
        return None
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if is_whole else "some of its pages cannot be read"


def set_aside(database: Path, damage: str) -> str:
    """Rename a damaged database, so that a server makes a new one. Returns a warning for the user."""
    kept = database.with_name(f"{database.name}.damaged")
    for ending in ("", "-wal", "-shm"):
        if (file := Path(f"{database}{ending}")).exists():
            file.replace(f"{kept}{ending}")
    return f"Prefect's database {database} was damaged ({damage}). It is now {kept.name}, and a new one is in use."
