import json
import os
import subprocess
import sys
import uuid
from contextlib import suppress

import boto3
import httpx
import pandas as pd
import pytest

from nightcast.flows.inspect import inspect
from nightcast.runtime.inline import InlineRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.loading import load_study
from nightcast.store import retries
from nightcast.store.registry import Registry
from nightcast.store.sources import gather_sources
from nightcast.tests.connections.servers import PASSWORD, PostgreSQL, eventually, find_postgresql, free_port


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def postgresql_server():
    if not find_postgresql():
        (pytest.fail if os.environ.get("NIGHTCAST_REQUIRE_SERVERS") else pytest.skip)(
            "PostgreSQL is not installed"
        )
    with PostgreSQL.running() as server:
        yield server


@pytest.fixture
def postgresql(postgresql_server, monkeypatch):
    """An empty database, whose password is in DB_PASSWORD."""
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    postgresql_server.execute("drop schema public cascade; create schema public")
    return postgresql_server


@pytest.fixture(scope="session")
def s3_endpoint():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]

    def answers():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/moto-api/", trust_env=False)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(answers)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


class Bucket:
    def __init__(self, endpoint):
        self.endpoint, self.name = endpoint, uuid.uuid4().hex
        self.client, self.url = boto3.Session().client("s3", endpoint_url=endpoint), f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def check_credentials(self, is_on):
        """Until then, the server takes any."""
        headers, calls_unchecked = {"Content-Type": "text/plain"}, "0" if is_on else "inf"
        url = f"{self.endpoint}/moto-api/reset-auth"
        httpx.post(url, content=calls_unchecked, headers=headers, trust_env=False).raise_for_status()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty bucket. The environment leads every client to its server, and to no other."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    made = Bucket(s3_endpoint)
    yield made
    made.check_credentials(False)


@pytest.fixture
def gather(tmp_path):
    def find(may_lack_inputs=False, **settings):
        data = DataSpec(**settings).rooted(tmp_path)
        return gather_sources(data, tmp_path / "downloads", may_lack_inputs)

    return find


@pytest.fixture
def read_panel(tmp_path, gather):
    def read(**settings):
        with InlineRunner.temporary() as steps:
            found = inspect(steps, gather(**settings), DataSpec(**settings))
            assert found.error is None, found.error
            return found.panel.read()

    return read


class Nights:
    """A registry's issued forecasts and its `live` folder, with no model behind them."""

    def __init__(self, folder):
        self.folder, self.registry = folder, Registry(folder / "artifacts" / "sales")

    def issue(self, times, forecast=1.5, **more):
        number, live = len(self.registry.records()) + 1, self.registry.live
        rows = {
            "series": "007",
            "target": "units",
            "origin": times[0],
            "time": times[1:],
            "forecast": forecast,
        }
        self.publish("forecast", table := pd.DataFrame(rows | more))
        stamps = {
            "version": f"v{number:04d}",
            "revision": 0,
            "issued": f"2025-01-{number:02d}T06:00:00+00:00",
        }
        self.registry.issued.mkdir(parents=True, exist_ok=True)
        table.assign(**stamps, lead=1, format=2).to_parquet(self.registry.issued / f"{number:06d}.parquet")
        return live

    def publish(self, name, table):
        (self.registry.live / "details").mkdir(parents=True, exist_ok=True)
        table.to_csv(self.registry.live / f"{name}.csv", index=False)
        table.assign(lead=1).to_parquet(self.registry.live / "details" / f"{name}.parquet")

    def study(self, *destinations, path="sales.csv", name="sales"):
        settings = {"name": name, "data": {"path": path, "target": "units"}, "deliver": destinations}
        (self.folder / "sales.yaml").write_text(json.dumps(settings))
        return load_study(self.folder / "sales.yaml")


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)
