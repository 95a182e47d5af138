import errno
import hashlib
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from nightcast.models.chronos import weights
from nightcast.models.chronos.weights import WeightsUnavailable, find_weights, keep_weights

CONTENT = b"stands in for the weights" * 100
DIGEST = hashlib.sha256(CONTENT).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.send_response(self.server.status)
        for name, value in {
            "ETag": DIGEST,
            "X-Repo-Commit": "a" * 40,
            "Content-Length": len(CONTENT),
        }.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """An empty cache, and a hub on loopback that serves a small file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.content, server.status = [], CONTENT, 200
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(weights, "SHA256", DIGEST)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache" / "hub"))
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache" / "assets"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_weights_are_downloaded_once_and_then_nothing_is_asked(hub):
    first = find_weights()
    assert first.read_bytes() == CONTENT
    hub.requests.clear()
    assert find_weights() == first
    assert hub.requests == []


def test_a_download_sends_no_token_and_no_usage_report(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    find_weights()
    assert {path for _, path, _ in hub.requests} == {"/amazon/chronos-2/resolve/main/model.safetensors"}
    for _, _, headers in hub.requests:
        assert "Authorization" not in headers
        assert headers["User-Agent"].split("; ")[-1].startswith("python/")
    assert constants.HF_HUB_DISABLE_TELEMETRY is False  # the caller's setting


def test_a_download_with_another_hash_is_refused_and_deleting_it_cures_that(hub):
    hub.content = CONTENT[::-1]
    with pytest.raises(WeightsUnavailable, match="SHA-256") as refusal:
        find_weights()
    os.unlink(str(refusal.value).split(" is damaged")[0])  # noqa: PTH108
    hub.content = CONTENT
    assert find_weights().read_bytes() == CONTENT


def test_a_hub_that_refuses_is_explained_in_an_error_that_can_leave_a_worker(hub):
    hub.status = 503
    with pytest.raises(WeightsUnavailable, match=r"503.*hf download amazon/chronos-2") as refusal:
        find_weights()
    assert len(hub.requests) == 1
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "no answer in 4 seconds")])
def test_without_a_network_a_process_gives_up_within_seconds(tmp_path, listens, cause):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{port.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "1000000",
        }
        program = "from nightcast.models.chronos.weights import find_weights; find_weights()"
        started = time.monotonic()
        run = subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, timeout=50
        )
    assert time.monotonic() - started < 15
    message = run.stderr.decode().splitlines()[-1]
    assert "WeightsUnavailable" in message and cause in message and "Run once with a network" in message


def test_a_named_folder_is_the_only_place_looked_in(tmp_path, hub):
    with pytest.raises(WeightsUnavailable, match=r"There is no model\.safetensors in"):
        find_weights(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(CONTENT)
    assert find_weights(str(tmp_path)) == tmp_path / "model.safetensors"
    assert hub.requests == []


def test_a_file_is_hashed_again_only_when_it_changes(tmp_path, monkeypatch):
    hashed, digest_file = [], weights.digest_file
    monkeypatch.setattr(weights, "digest_file", lambda path: hashed.append(path) or digest_file(path))
    path = tmp_path / "model.safetensors"
    path.write_bytes(CONTENT)
    os.utime(path, (0, 0))
    find_weights(tmp_path)
    find_weights(tmp_path)
    assert hashed == [path]
    path.write_bytes(CONTENT[::-1])
    with pytest.raises(WeightsUnavailable, match="is damaged"):
        find_weights(tmp_path)


@pytest.mark.parametrize("same_disk", [True, False])
def test_kept_weights_work_with_the_cache_deleted(tmp_path, hub, monkeypatch, same_disk):
    def refuse(*paths):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    found, folder = find_weights(), tmp_path / "kept"
    if not same_disk:
        monkeypatch.setattr(os, "link", refuse)
    kept = keep_weights(found, folder)
    assert kept.samefile(found) == same_disk
    shutil.rmtree(tmp_path / "cache")
    hub.requests.clear()
    assert keep_weights(find_weights(folder), folder).read_bytes() == CONTENT
    assert [path.name for path in folder.iterdir()] == [f"{DIGEST}.safetensors"]
    assert hub.requests == []
