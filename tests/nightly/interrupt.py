"""Run `nightcast COMMAND load.yaml`, and interfere just before it changes the study's folder.

interrupt.py COMMAND kill PATTERN    SIGKILL at the first change to a path that matches
interrupt.py COMMAND full PATTERN    from that change on, no file can be written
interrupt.py COMMAND copy FOLDER     at every change, copy what a SIGKILL would leave
"""

import errno
import os
import re
import shutil
import signal
import sys
import threading
from pathlib import Path

from nightcast.cli.main import main

command, action, argument = sys.argv[1:]
root, busy, changes = Path("artifacts/load").absolute(), threading.local(), []


def interfere(event, details):
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if not writes and event not in ("os.rename", "os.symlink", "os.mkdir", "os.remove", "shutil.rmtree"):
        return
    path = str(details[event in ("os.rename", "os.symlink")])
    if not path.startswith(str(root)) or getattr(busy, "copying", False):
        return
    changes.append(path)
    if action == "copy":
        busy.copying = True
        shutil.copytree(root, Path(argument, str(len(changes))), symlinks=True)
        busy.copying = False
    elif action == "kill" and re.search(argument, path):
        os.kill(os.getpid(), signal.SIGKILL)
    elif action == "full" and writes and any(re.search(argument, earlier) for earlier in changes):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


sys.addaudithook(interfere)
sys.exit(main([command, "load.yaml"]))
