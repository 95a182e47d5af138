import errno
import fcntl
import os
from pathlib import Path

import pandas as pd
import pytest

from nightcast.cli.output import show_error
from nightcast.store.exports import export
from nightcast.store.files import atomic_write, write_json
from nightcast.store.locks import lock
from nightcast.store.runs import StudyFolder


@pytest.fixture
def disk_calls(monkeypatch):
    """Each sync, as the file's inode, and each rename, as the new name, in order."""
    calls, fsync, replace = [], os.fsync, Path.replace

    def recorded_fsync(descriptor):
        calls.append(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def recorded_replace(path, target):
        calls.append(target)
        return replace(path, target)

    monkeypatch.setattr(os, "fsync", recorded_fsync)
    monkeypatch.setattr(Path, "replace", recorded_replace)
    return calls


def inode(path):
    return path.stat().st_ino


def test_a_run_is_on_disk_before_the_link_to_it_and_then_the_link_is(tmp_path, disk_calls):
    folder = StudyFolder(tmp_path / "shop")
    with folder.publishing("receipt") as draft:
        write_json(draft / "run.json", {"steps": []})
    run = folder.latest.resolve()
    renamed, linked = disk_calls.index(run), disk_calls.index(folder.latest)
    assert {inode(run), inode(run / "run.json")} <= set(disk_calls[:renamed])
    assert {inode(run.parent), inode(folder.root), inode(tmp_path)} <= set(disk_calls[renamed:linked])
    assert inode(folder.root) in disk_calls[linked:]


def test_an_export_is_synced_and_an_ordinary_write_is_not(tmp_path, disk_calls):
    write_json(tmp_path / "cached.json", 1)
    export(tmp_path / "out.csv", pd.DataFrame({"forecast": [1.0]}))
    out = tmp_path / "out.csv"
    assert disk_calls == [tmp_path / "cached.json", inode(out), out, inode(tmp_path)]


def test_a_file_system_that_cannot_sync_is_still_written_to(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", refuse)
    write_json(tmp_path / "state.json", 1, durable=True)
    assert (tmp_path / "state.json").read_text() == "1"


def test_a_full_disk_names_the_file_that_could_not_be_written(tmp_path, capsys):
    with pytest.raises(OSError) as caught, atomic_write(tmp_path / "run") as run, atomic_write(run / "a.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")  # as `write` raises it, with no name
    assert show_error(caught.value, as_json=False) == 1
    assert f"{tmp_path / 'run'} cannot be written: No space left on device" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shared", [True, False])
def test_locks_work_where_flock_is_a_byte_range_lock_as_on_nfs(tmp_path, monkeypatch, shared):
    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)
    with lock(tmp_path / "lock", shared=shared) as held:
        assert held
