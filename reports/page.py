"""report.html."""

import html
from pathlib import Path

from nightcast.store.files import read_json


def write_report(folder: Path, history: Path | None) -> None:
    verdict = html.escape(read_json(folder / "metrics.json")["verdict"])
    (folder / "report.html").write_text(
        f"<!doctype html><meta charset=utf-8><p>{verdict}</p>", encoding="utf-8"
    )
