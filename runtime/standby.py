"""The workers that wait between one Python call and the next, with their libraries and models loaded."""

import multiprocessing
import os
import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from nightcast.models.adapters.importing import fingerprint_user_code
from nightcast.runtime.workers import Workers
from nightcast.schemas.study import Study
from nightcast.store.code import is_ours

IDLE_SECONDS = 600.0

_lock = threading.Lock()
# One entry at most: the workers, and the timer that will end them.
_waiting: dict[Workers, threading.Timer] = {}
# The digest of each of the user's modules that a set of workers may have imported.
_imported: WeakKeyDictionary[Workers, dict[str, str]] = WeakKeyDictionary()

os.register_at_fork(after_in_child=_waiting.clear)


def take(
    count: int,
    is_exact: bool,
    preload: Sequence[str],
    resident_preload: Sequence[str],
    studies: Sequence[Study],
) -> Workers:
    """The waiting workers if there are `count` of them, or about as many unless `is_exact`; else new ones."""
    sources = _user_sources(studies)
    workers = _take_waiting()
    if workers and (workers.count == count if is_exact else count / 2 < workers.count <= 2 * count):
        known = _imported[workers]
        is_edited = any(known.get(module, digest) != digest for module, digest in sources.items())
        try:
            # All of them, since a module holds on to what it imported from an edited one.
            workers.resume(preload, resident_preload, outdated=list(known) if is_edited else [])
        except BaseException:
            workers.close()
            raise
        _imported[workers] = sources if is_edited else known | sources
        return workers
    if workers:
        workers.close()
    workers = Workers(count, preload, resident_preload)
    _imported[workers] = sources
    return workers


def keep(workers: Workers) -> None:
    """Leave idle workers for the next call. They end if none comes in time, and with this process."""
    with _lock:
        # A child of `multiprocessing` would wait for them for ever as it ends.
        if not workers.is_closed and not _waiting and multiprocessing.parent_process() is None:
            timer = _waiting[workers] = threading.Timer(IDLE_SECONDS, release)
            timer.daemon = True
            timer.start()
            return
    workers.close()


def release() -> None:
    """End the waiting workers, if there are any."""
    if workers := _take_waiting():
        workers.close()


def _take_waiting() -> Workers | None:
    with _lock:
        if not _waiting:
            return None
        workers, timer = _waiting.popitem()
    timer.cancel()
    return workers


def _user_sources(studies: Sequence[Study]) -> dict[str, str]:
    return {
        module: digest
        for study in studies
        for spec in study.user_models.values()
        for module, digest in fingerprint_user_code(spec).code.items()
        if not is_ours(module)
    }
