"""The largest inputs that Nightcast takes. Past them it refuses at once, before memory runs out."""

from nightcast.schemas.errors import InputError

LIMITS = {"bytes": 8 * 2**30, "rows": 100_000_000, "columns": 20_000}


def check_limit(what: str, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"{what} has more than {LIMITS[unit]:,} {unit}, which is Nightcast's limit. "
            "Keep only the period and the columns that you need, or split it into several studies."
        )
