"""Send a published forecast to the study's destinations. The caller holds the study's lock.

delivery/delivered.json         a digest of what each destination was last sent
delivery/runs/N-DIGEST.parquet  the forecasts of `run`, which tables are owed as they are a night's

With nothing owed, nothing slow is imported.
"""

from contextlib import suppress
from pathlib import Path

from nightcast.schemas.data import FILE_KEYS
from nightcast.schemas.delivery import Destination
from nightcast.schemas.errors import DeliveryError, InputError, NightcastError
from nightcast.schemas.study import Study
from nightcast.schemas.urls import redacted, sqlite_file
from nightcast.store.files import atomic_write, digest_file, digest_value, read_json, write_json
from nightcast.store.overwrites import is_read_as
from nightcast.store.retries import with_retries
from nightcast.store.secrets import Address, BlockReader, resolve

DELIVERED = "delivery/delivered.json"
NIGHTS = "registry/issued"  # `Registry` knows this too, but importing it loads pandas
RUNS = "delivery/runs"
UNKNOWN = ""  # a delivery that fails may still have arrived
SHEETS = ("forecast", "totals", "sums")


def deliver(
    study: Study, published: Path, read_block: BlockReader | None = None, again: bool = False
) -> None:
    """`published` is the study's `latest` or `live`. One destination that fails does not stop the others."""
    root, failures = published.parent, []
    delivered: dict[str, str] = {}
    with suppress(OSError, ValueError):  # without it, everything is checked or sent again
        delivered = dict(read_json(root / DELIVERED))
    if published.name == "latest" and any(destination.table for destination in study.deliver):
        _record_run(published, root / RUNS, study.as_of)

    for position, destination in enumerate(study.deliver):
        try:
            address = resolve(destination.url, read_block)
            # With its position, since two addresses may differ only in what is redacted.
            key = digest_value([position, redacted(address.url), destination.table])
            owed = _digest_owed(destination, published)
            if again or delivered.get(key) != owed or _is_gone(address):
                _check(destination, address, study, read_block)
                write_json(root / DELIVERED, delivered := delivered | {key: UNKNOWN})
                with_retries(address, _send, destination, published, study.name)
                write_json(root / DELIVERED, delivered := delivered | {key: owed})
        except (NightcastError, OSError) as error:
            failures.append(f"Not delivered to {destination}: {error}")
    if failures:
        closing = f"The forecast is published in {published}, and the next run or night will deliver it."
        raise DeliveryError("\n".join([*failures, closing]))


def _records(root: Path) -> list[Path]:
    return [record for folder in (NIGHTS, RUNS) for record in _records_in(root / folder)]


def _records_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.parquet"))


def _record_run(latest: Path, folder: Path, as_of: str | None) -> None:
    """Only the last few runs are kept, and a table may be out of reach for longer."""
    earlier, digest = _records_in(folder), digest_file(latest / "forecast.csv")[:16]
    if earlier and earlier[-1].stem.endswith(digest):
        return
    from nightcast.store.exports import published_table

    stamps = {"version": "run", "revision": 0, "issued": read_json(latest / "run.json")["created"]}
    stamps |= {"as_of": as_of} if as_of else {}
    number = int(earlier[-1].stem.partition("-")[0]) + 1 if earlier else 1
    with atomic_write(folder / f"{number:06d}-{digest}.parquet", durable=True) as draft:
        published_table(latest, "forecast").assign(**stamps).to_parquet(draft, compression="zstd")


def _digest_owed(destination: Destination, published: Path) -> str:
    if destination.table:
        return digest_value([(path.name, path.stat().st_mtime_ns) for path in _records(published.parent)])
    return digest_value([digest_file(published / f"{name}.csv") for name in _sheets_in(published)])


def _sheets_in(published: Path) -> list[str]:
    return [name for name in SHEETS if (published / f"{name}.csv").exists()]


def _is_gone(address: Address) -> bool:
    file = sqlite_file(address.url) if "://" in address.url else Path(address.url)
    return file is not None and not file.exists()


def _check(destination: Destination, address: Address, study: Study, read_block: BlockReader | None) -> None:
    if problem := destination.problem_with(address.url):
        raise InputError(f"It {problem}.")
    entries = [entry for key in FILE_KEYS for entry in getattr(study.data, key)]
    if not destination.table and any(is_read_as(address.url, entry, read_block) for entry in entries):
        raise InputError("It is among the study's own files. Choose another name or folder.")


def _send(address: Address, destination: Destination, published: Path, study: str) -> None:
    if destination.table:
        from nightcast.store.forecast_tables import add_forecasts

        add_forecasts(address, destination.table, study, _records(published.parent))
    else:
        from nightcast.store.forecast_files import replace_file

        replace_file(address, published, _sheets_in(published))
