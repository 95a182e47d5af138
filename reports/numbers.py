"""The one way that the terminal and the page write a number. scripts/formats.js does the same."""


def number(value: float) -> str:
    if abs(value) >= 1e4:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 10 else f"{value:z#.4g}"
