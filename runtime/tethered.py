"""Prefect's command line, which ends with all that it started once its standard input closes.

Run it with a pipe from its parent. Then a killed parent leaves nothing behind.
"""

import os
import runpy
import threading
from contextlib import suppress

import psutil


def process_tree(pid: int) -> list[psutil.Process]:
    """A process's descendants, then itself. A worker's runs leave its process group, so that is not enough."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        return [*root.children(recursive=True), root]
    return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    kill_all(process_tree(os.getpid()))


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or whatever reads its input would wait on the pipe
    runpy.run_module("prefect", run_name="__main__", alter_sys=True)
