"""The settings of the long-lived server that `nightcast serve` starts: who may use it, and its database."""

import secrets
import sqlite3
from pathlib import Path

from prefect.settings import get_current_settings

from nightcast.runtime.databases import (
    connection_url,
    database_settings,
    find_damage,
    nightcast_home,
    query,
    set_aside,
)
from nightcast.store.files import atomic_write


def auth_file() -> Path | None:
    """The file that holds the server's `user:password`, or None if the user has set their own."""
    if get_current_settings().server.api.auth_string:
        return None
    path = nightcast_home() / "auth"
    if not path.exists() or not path.read_text().strip():
        with atomic_write(path, durable=True) as draft:
            draft.touch(mode=0o600)
            draft.write_text(f"nightcast:{secrets.token_urlsafe(24)}\n")
    return path


def access_settings(port: int) -> dict[str, str]:
    """A worker runs whatever the server is sent, so neither other users nor web pages may send it anything."""
    own = get_current_settings().server.api
    if file := auth_file():
        auth_string = file.read_text().strip()
    else:
        assert own.auth_string
        auth_string = own.auth_string.get_secret_value()
    settings = {"PREFECT_SERVER_API_AUTH_STRING": auth_string, "PREFECT_API_AUTH_STRING": auth_string}
    if "cors_allowed_origins" not in own.model_fields_set:
        settings["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = (
            f"http://127.0.0.1:{port},http://localhost:{port}"
        )
    return settings


def choose_database(pool: str) -> tuple[dict[str, str], list[str]]:
    """The settings for the server's database, and warnings for the user.

    It is Nightcast's own, unless the user has named one or already keeps `pool` in Prefect's usual one, where
    their schedules and notifications then are too.
    """
    settings = get_current_settings()
    usual, own = settings.home / "prefect.db", nightcast_home() / "serve.db"
    named = settings.server.database.connection_url
    if named and named.get_secret_value() != connection_url(usual):
        return {}, []
    warnings = []
    if damage := find_damage(own):
        warnings.append(f"{set_aside(own, damage)} Set up any notifications again.")
    elif not own.exists():
        if damage := find_damage(usual):
            warnings.append(f"Prefect's database {usual} is damaged ({damage}), so {own} is used.")
        elif _has_pool(usual, pool):
            return {}, []
    return database_settings(own), warnings


def _has_pool(database: Path, pool: str) -> bool:
    try:
        return bool(query(database, "SELECT 1 FROM work_pool WHERE name = ?", pool))
    except sqlite3.OperationalError:  # there is no such file, or no such table
        return False
