"""The panel: the one long table that every step after validation shares.

    series   category   the values of `data.series` joined with "/"; "" where there is one series
    step     int64      position on the calendar, the same for every series
    time     datetime   in the local zone where one is known; int64 where the table runs in row order
    ROLE:NAME           one column for each of the study's target, past, known and static columns

Rows are sorted by series, then step, and a series has a row for every step from its first to its last.
A value that was not observed is NaN: nothing is filled here, so nothing filled can be scored. Targets are
float64; inputs are float64 or category. Rows after a series' last observed target exist only to carry
`known` values for the forecast period.
"""

from collections.abc import Iterable
from typing import Literal

Role = Literal["target", "past", "known", "static"]


def column(role: Role, name: str) -> str:
    return f"{role}:{name}"


def columns(labels: Iterable[str], *roles: Role) -> list[str]:
    """The labels that have one of these roles, role by role."""
    listed = list(labels)
    return [label for role in roles for label in listed if label.startswith(f"{role}:")]


def name_of(label: str) -> str:
    """The user's name for a panel column."""
    return label.partition(":")[2]


def list_series(names: list[str]) -> str:
    """The first few, for a message."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"series {', '.join(names[:5])}{more}"
