"""From command-line options to a study."""

from argparse import Namespace
from typing import Any

from nightcast.schemas.loading import load_study, parse_override
from nightcast.schemas.study import Study


def overrides_of(options: Namespace) -> dict[str, Any]:
    shortcuts = {"target": "data.target", "series": "data.series", "horizon": "horizon", "as_of": "as_of"}
    given = {key: value for name, key in shortcuts.items() if (value := getattr(options, name, None))}
    if str(given.get("horizon")).isdecimal():
        given["horizon"] = int(given["horizon"])
    return given | dict(map(parse_override, options.set))


def studies_of(options: Namespace) -> list[Study]:
    return [load_study(file, overrides_of(options), options.data_dir) for file in options.files]
