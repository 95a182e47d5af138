"""Download a file over http or https."""

import logging
from pathlib import Path

import httpx

from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.limits import check_limit
from nightcast.store.files import atomic_write, digest_value
from nightcast.store.secrets import Address

TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)


def download(address: Address, downloads: Path) -> Path:
    # httpx logs every request's whole URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    shown, target = address.shown, downloads / digest_value(address.url)
    try:
        with httpx.stream("GET", address.url, follow_redirects=True, timeout=60) as response:
            cause = f"the server answered {response.status_code}"
            if response.status_code in TRANSIENT_STATUSES:
                raise NightcastError(f"{shown}: {cause}.")
            if not response.is_success:
                raise InputError(f"{shown}: {cause}. Check the address and its credentials.")
            with atomic_write(target) as draft, draft.open("wb") as file:
                for chunk in response.iter_bytes():
                    check_limit(shown, file.tell() + len(chunk), "bytes")
                    file.write(chunk)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise InputError(
            f"{shown} is not a valid http or https address. Percent-encode any symbols in a password."
        ) from None
    except httpx.HTTPError as error:
        # The error's own text may quote the URL.
        raise NightcastError(f"{shown}: the connection failed ({type(error).__name__}).") from None
    return target
