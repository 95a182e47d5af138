"""How a study speaks of tables that a Python caller holds in memory."""

import re
from pathlib import PurePath

_WORDS = {"path": "frame", "test_path": "test frame", "future": "future frame", "join": "join frame"}
_LABEL = re.compile(rf"<({'|'.join(_WORDS.values())})( \d+)?>")


def frame_label(key: str, position: int = 0) -> str:
    """What stands for a frame among the paths of `data.KEY`, and in messages."""
    return f"<{_WORDS[key]} {position + 1}>" if position else f"<{_WORDS[key]}>"


def label_in(path: str) -> str | None:
    """The label, if the path is a frame's or its snapshot's."""
    name = PurePath(path).name
    return name if _LABEL.fullmatch(name) else None
