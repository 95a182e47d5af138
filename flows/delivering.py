"""Deliver what a run, a night or a rollback has published."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nightcast.runtime.blocks import read_secret_block
from nightcast.schemas.errors import DeliveryError
from nightcast.schemas.study import Study
from nightcast.store.delivery import deliver


def deliver_published(study: Study, published: Path, again: bool = False) -> None:
    """Send `latest` or `live` wherever it is still owed. A failure is announced, and then raised."""
    if not study.deliver or not (published / "forecast.csv").exists():
        return
    try:
        deliver(study, published, read_secret_block, again)
    except DeliveryError as error:
        from nightcast.runtime.announcing import announce_undelivered

        announce_undelivered(study.name, str(error))
        raise


@contextmanager
def delivering(study: Study, live: Path, again: bool = False) -> Iterator[None]:
    """Deliver after a night, even one that fails: it may have issued a forecast, or an earlier one is owed."""
    try:
        yield
    except Exception:
        try:
            deliver_published(study, live, again)
        except DeliveryError as undelivered:
            print(f"Warning: {undelivered}", file=sys.stderr)
        raise
    deliver_published(study, live, again)
