"""Which of a user's names a plot can carry. The caption beside it always has the name in full."""

import unicodedata
from functools import cache

from matplotlib.font_manager import findfont, get_font

FONT = "DejaVu Sans"  # ships with matplotlib, so a plot looks the same on every machine


def lettered(name: str, otherwise: str, most: int = 32) -> str:
    """The name, shortened, or `otherwise` where it would come out as boxes or back to front."""
    text = " ".join(unicodedata.normalize("NFC", name).split())
    if not text or any(ord(c) not in _glyphs() or unicodedata.bidirectional(c) in ("R", "AL") for c in text):
        return otherwise
    # Long names often differ only in their ends.
    return text if len(text) <= most else f"{text[: most - 6]}…{text[-5:]}"


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FONT)).get_charmap())
