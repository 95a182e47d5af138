"""Operating-system locks, which die with the process that holds them."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Hold a lock on `path`. Without `wait`, yield False where another holder is in the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not wait:
        operation |= fcntl.LOCK_NB
    # NFS grants a shared lock only on a file that is open for reading, and an exclusive one for writing.
    with path.open("a+") as file:
        try:
            fcntl.flock(file, operation)
            held = True
        except BlockingIOError:
            held = False
        yield held
