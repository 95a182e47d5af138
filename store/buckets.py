"""Read and write the objects of S3 and other stores, through fsspec."""

import glob
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, unquote

import fsspec

from nightcast.schemas.errors import InputError, missing_extra
from nightcast.schemas.limits import check_limit
from nightcast.schemas.urls import scheme_of, split_credentials, split_options
from nightcast.store.files import atomic_write, digest_value
from nightcast.store.local_files import HIDDEN, IS_DELTA, NOT_DATA, PARTITION, natural_order
from nightcast.store.secrets import Address, summary_of

DOWNLOADS_AT_ONCE = 16
SWITCHES = {"true": True, "false": False}


def fetch_objects(address: Address, downloads: Path) -> list[Path]:
    """Copies of the objects that a URL stands for, in folders named as their keys are."""
    store, pattern, identity = _open(address)
    try:
        sizes = _list(store, pattern, address.shown)
        if not sizes:
            raise FileNotFoundError
        check_limit(address.shown, sum(sizes.values()), "bytes")
        copies = {key: downloads / identity / _as_relative_path(key) for key in sizes}

        def fetch(key: str) -> None:
            with atomic_write(copies[key]) as draft:
                store.get_file(key, str(draft))

        with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as threads:
            list(threads.map(fetch, copies))
    except FileNotFoundError:
        raise InputError(f"No object matches {address.shown}. Check the bucket and the name.") from None
    except PermissionError as error:
        raise InputError(f"{address.shown}: {summary_of(error)} Check the credentials.") from None
    return sorted(copies.values(), key=natural_order)


def put_object(address: Address, file: Path) -> None:
    """An object store shows a new object only once all of it has arrived."""
    store, key, _ = _open(address)
    store.put_file(str(file), key)


def _open(address: Address) -> tuple[fsspec.AbstractFileSystem, str, str]:
    """The store, the path within it, and a digest that tells the store from others."""
    scheme, credentials = scheme_of(address.url), split_credentials(address.url)[0]
    place, query = split_options(address.url)
    options: dict[str, Any] = {
        name: SWITCHES.get(value.lower(), value) for name, value in parse_qsl(query.replace("+", "%2B"))
    }
    is_s3 = scheme in ("s3", "s3a")
    url = f"{scheme}://{credentials}@{place}" if credentials and not is_s3 else f"{scheme}://{place}"
    if is_s3 and credentials:
        key, _, secret = credentials.partition(":")
        options |= {"key": unquote(key), "secret": unquote(secret)}
    try:
        # A store that fsspec has kept would list the objects of an earlier run.
        store, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
    except ImportError as error:
        if is_s3:
            raise missing_extra(address.shown, "s3") from None
        raise InputError(f"{address.shown}: {summary_of(error)}") from None
    return store, path, digest_value([scheme, credentials, place.partition("/")[0], options])[:16]


def _list(store: fsspec.AbstractFileSystem, pattern: str, shown: str) -> dict[str, int]:
    """The size of each object that a key, a prefix or a pattern stands for."""
    is_pattern = glob.has_magic(pattern)
    matches = store.glob(pattern, detail=True) if is_pattern else {pattern: store.info(pattern)}
    sizes = {}
    for key, about in matches.items():
        name = PurePosixPath(key).name
        if about["type"] != "directory":
            if not is_pattern or not (NOT_DATA.match(name) or name.startswith(".") or key.endswith("/")):
                sizes[key] = about["size"]
        elif not is_pattern or PARTITION.fullmatch(name):
            sizes |= _list_prefix(store, key, shown)
    return sizes


def _list_prefix(store: fsspec.AbstractFileSystem, prefix: str, shown: str) -> dict[str, int]:
    sizes = {}
    for key, about in store.find(prefix, detail=True).items():
        names = PurePosixPath(key).relative_to(prefix).parts
        if "_delta_log" in names:
            raise InputError(f"{shown} {IS_DELTA}")
        # Consoles and Hadoop mark a folder with an empty object.
        if about["size"] and not any(name.startswith(HIDDEN) for name in names):
            sizes[key] = about["size"]
    return sizes


def _as_relative_path(key: str) -> Path:
    """A key may hold "..", which must not lead out of the folder of downloads."""
    return Path(*(name if name.strip(".") else f"%{name}" for name in key.lstrip("/").split("/")))
