"""Deliver a published forecast as a file, on this machine or in an object store."""

import shutil
import tempfile
from pathlib import Path

from nightcast.schemas.delivery import ending_of
from nightcast.store.exports import export, published_table
from nightcast.store.files import atomic_write
from nightcast.store.secrets import Address
from nightcast.store.workbooks import write_sheets


def replace_file(address: Address, published: Path, sheets: list[str]) -> None:
    """`sheets` are the published tables that a workbook holds. Any other file holds the forecast alone."""
    with tempfile.TemporaryDirectory(prefix="nightcast-") as folder:
        file = Path(folder) / f"forecast{ending_of(address.url)}"
        if file.suffix == ".xlsx":
            write_sheets({name: published_table(published, name) for name in sheets}, file)
        else:
            export(file, published_table(published, "forecast"))
        if "://" in address.url:
            from nightcast.store.buckets import put_object

            put_object(address, file)
        else:
            # Resolved, so that a link goes on pointing at the file.
            with atomic_write(Path(address.url).resolve(), durable=True) as draft:
                shutil.copyfile(file, draft)
