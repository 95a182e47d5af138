"""What may be shown of a URL. Its credentials and query string may be secret."""

import re

# People paste passwords with "/", "?" or "#" unescaped, so "user:" opens credentials up to the next "@".
_CREDENTIALS = re.compile(
    r"""
    ^[^/?\#]*@                                 # up to the last "@" before the path
    | ^[^/?\#:]*:(?!\d+(?:[/?\#]|$))[^@]*@     # or "user:", unless a port's number follows it
    """,
    re.VERBOSE,
)


def without_secrets(entry: str) -> str:
    """A URL's scheme, host and path. A file's path comes back as it is."""
    if "://" not in entry:
        return entry
    scheme, _, rest = entry.partition("://")
    address = re.split("[?#;]", _CREDENTIALS.sub("", rest))[0]
    return f"{scheme}://{address}"
