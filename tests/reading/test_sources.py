import hashlib
import http.server
import logging
import os
import pickle
import subprocess
import sys
import threading

import pytest

from nightcast.cli.main import main
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.loading import load_study
from nightcast.store import retries
from nightcast.store.sources import gather_sources
from nightcast.tasks.ingest import ingest

CONTENT = "date,y\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n"


def gather(folder, **settings):
    return gather_sources(DataSpec(**settings).rooted(folder), folder / "downloads")


@pytest.fixture
def server(monkeypatch):
    """A local server that answers with the queued statuses, then with a file."""
    statuses = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0) if statuses else 200)
            self.end_headers()
            self.wfile.write(CONTENT.encode())

        def log_message(self, *_):
            pass

    monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{running.server_port}/a.csv?key=hunter2", statuses
        running.shutdown()


def test_the_digest_follows_content_and_role_only(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("1")
    first = gather(tmp_path, path="a.csv")
    assert first.hashes == {"a.csv": hashlib.sha256(b"1").hexdigest()}
    assert pickle.loads(pickle.dumps(first)).digest == gather(tmp_path, path="b.csv").digest
    assert gather(tmp_path, path="*.csv").digest != gather(tmp_path, path="a.csv", test_path="b.csv").digest
    before = (tmp_path / "a.csv").stat()
    (tmp_path / "a.csv").write_text("2")
    os.utime(tmp_path / "a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gather(tmp_path, path="a.csv").digest != first.digest
    with pytest.raises(InputError, match="changed while it was being read"):
        ingest(tmp_path / "out", first, DataSpec(path="a.csv"))


def test_globs_are_in_natural_order_and_brackets_are_literal(tmp_path):
    (folder := tmp_path / "data [old]").mkdir()
    for name in ("p10.csv", "p2.csv", "p[1].txt", "~$p2.csv", "test.csv"):
        (folder / name).write_text(name)
    found = gather(folder, path="*.csv", test_path="test.csv")
    assert [(file.role, file.name) for file in found.files] == [
        ("path", "p2.csv"),
        ("path", "p10.csv"),
        ("test_path", "test.csv"),
    ]
    assert list(gather(folder, path="p[1].txt").hashes) == ["p[1].txt"]
    with pytest.raises(InputError, match="no file matches"):
        gather(folder, path="*.tsv")


def test_a_download_is_retried_and_its_secrets_go_nowhere(tmp_path, server, caplog):
    url, statuses = server
    caplog.set_level(logging.DEBUG)
    statuses += [503, 429]
    found = gather(tmp_path, path=url)
    assert found.files[0].path.read_text() == CONTENT
    for queued, kind in (([404], InputError), ([503] * 3, NightcastError)):
        statuses += queued
        with pytest.raises(kind, match=str(queued[0])) as caught:
            gather(tmp_path, path=url)
        assert not statuses and "hunter2" not in str(caught.value)
    assert "hunter2" not in repr(found) + caplog.text


@pytest.mark.parametrize("credentials", ["", "me:pw@", "token@", "me:p/w?#@", "me@work:pw@"])
def test_redacted_urls_keep_only_the_address(credentials):
    data = DataSpec(path=f"https://{credentials}example.com:8443/a.csv?key=1#part", future="w?.csv")
    assert (data.redacted().path, data.redacted().future) == (
        ("https://example.com:8443/a.csv",),
        ("w?.csv",),
    )


@pytest.mark.parametrize("ending", ["", "/", "?key=hunter2", "#hunter2", "/a;hunter2", "/a.yaml"])
def test_a_password_reaches_no_name_message_or_file(tmp_path, server, capsys, monkeypatch, ending):
    url = server[0].partition("/a.csv")[0] + ending
    monkeypatch.chdir(tmp_path)
    assert main(["init", url, "--target", "y"]) == 0
    assert main(["inspect", url, "--target", "absent"]) == 2
    shown = [load_study(url, ["data.target=y"]).name, *capsys.readouterr()]
    written = [f"{path.name} {path.read_text()}" for path in tmp_path.iterdir()]
    assert len(written) == 2 and "hunter2" not in " ".join(shown + written)


def test_a_url_names_its_study_by_its_file_or_else_its_host():
    for url, name in (
        ("https://me:p.w/d@shop.example", "shop-y"),
        ("https://me:pw@shop.example/a.csv?k", "a-y"),
    ):
        assert load_study(url, ["data.target=y"]).name == name


def test_gathering_imports_no_table_library():
    code = "import sys, nightcast.store.sources; assert not {'pandas', 'numpy', 'httpx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
