"""The scripts and styles inside a page, and the policy that lets nothing else run or load."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
SORTING = ("formats", "sorting")
EXPLORING = (*SORTING, "unpacking", "chart", "search", "explorer")


@dataclass(frozen=True)
class Assets:
    scripts: list[str]
    library_style: str = ""
    library_licence: str = ""

    @property
    def policy(self) -> str:
        digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in self.scripts)
        allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
        return (
            f"default-src 'none'; script-src {allowed}; img-src data:; style-src 'unsafe-inline'; "
            "base-uri 'none'; form-action 'none'"
        )


def read_assets(has_explorer: bool) -> Assets:
    if not has_explorer:
        return Assets([_join(SORTING)])
    scripts = [_read("uplot/uPlot.iife.min.js"), _join(EXPLORING)]
    return Assets(scripts, _read("uplot/uPlot.min.css"), _read("uplot/LICENSE"))


def _join(names: tuple[str, ...]) -> str:
    """Into one script, since scripts inside a page cannot import each other."""
    return "\n".join(['"use strict";', *(_read(f"scripts/{name}.js") for name in names)])


def _read(name: str) -> str:
    return (HERE / name).read_text(encoding="utf-8")
