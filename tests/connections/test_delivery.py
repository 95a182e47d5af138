import io
import socket
import sqlite3
import subprocess
import sys
import tarfile
import threading
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import pandas as pd
import pytest

from nightcast import InputError
from nightcast.schemas.errors import DeliveryError
from nightcast.store import forecast_tables
from nightcast.store.delivery import deliver
from nightcast.tests.connections.servers import eventually

DAYS = pd.date_range("2025-01-01", periods=4)
# An origin, and then 02:00 twice.
CLOCKS_GO_BACK = pd.date_range("2025-10-26 01:00", periods=4, freq="h", tz="Europe/Berlin")
PLANS = {"url": "sqlite:///out/plans.db", "table": "forecast"}


def ask(folder, query):
    with closing(sqlite3.connect(folder / "out/plans.db")) as connection, connection:
        return connection.execute(query).fetchall()


def test_files_hold_the_published_forecast_and_a_workbook_its_totals_too(nights, tmp_path):
    study = nights.study("out/f.csv", "out/f.parquet", "out/f.XLSX")
    deliver(study, nights.issue(DAYS))
    live = nights.issue(DAYS, [1.0, 2.0, 3.0], q90=9.0)
    nights.publish("totals", pd.DataFrame({"level": ["=all"], "forecast": [6.5]}))
    deliver(study, live)

    assert (tmp_path / "out/f.csv").read_bytes() == (live / "forecast.csv").read_bytes()
    sheets = pd.read_excel(tmp_path / "out/f.XLSX", None, engine="openpyxl", dtype={"series": str})
    assert list(sheets) == ["forecast", "totals"]
    assert sheets["totals"].to_dict("list") == {"level": ["=all"], "forecast": [6.5]}
    for table in (sheets["forecast"], pd.read_parquet(tmp_path / "out/f.parquet")):
        assert list(table) == ["series", "target", "origin", "time", "forecast", "q90"]
        assert table.iloc[-1].tolist() == ["007", "units", DAYS[0], DAYS[3], 3, 9]
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_a_file_is_written_again_only_if_it_is_gone_or_that_is_asked(nights, tmp_path):
    study, file = nights.study("f.csv"), tmp_path / "f.csv"
    deliver(study, live := nights.issue(DAYS))
    file.write_text("my notes")
    deliver(study, live)
    assert file.read_text() == "my notes"
    deliver(study, live, again=True)
    assert len(pd.read_csv(file)) == 3
    file.unlink()
    deliver(study, live)
    assert len(pd.read_csv(file)) == 3


def test_with_nothing_owed_nothing_slow_is_imported(nights, tmp_path):
    deliver(nights.study("f.xlsx", PLANS), live := nights.issue(DAYS))
    code = f"""
import sys, pathlib, nightcast.flows.launch, nightcast.flows.delivering, nightcast.schemas.loading
study = nightcast.schemas.loading.load_study("sales.yaml")
nightcast.flows.delivering.deliver_published(study, pathlib.Path({str(live)!r}))
print(sorted({{"pandas", "numpy", "sqlalchemy", "prefect", "httpx"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"


@pytest.mark.parametrize(
    ("path", "destination", "is_refused"),
    [
        ("sales.csv", "Sales.csv", True),
        ("*.csv", "f.csv", True),
        ("**/*.csv", "f.csv", True),
        ("parts", "parts/f.parquet", True),
        ("${FOLDER}/*.csv", "data/f.csv", True),
        ("*.csv", "out/f.csv", False),
    ],
)
def test_the_studys_own_data_is_never_written_to(
    nights, tmp_path, monkeypatch, path, destination, is_refused
):
    monkeypatch.setenv("FOLDER", str(tmp_path / "data"))
    with pytest.raises(DeliveryError, match="the study's own files") if is_refused else nullcontext():
        deliver(nights.study(destination, path=path), nights.issue(DAYS))
    assert (tmp_path / destination).exists() != is_refused


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("out/forecast", "End it in .csv, .parquet or .xlsx"),
        ("postgresql://me:hunter2@db/plans", "postgresql://db/plans needs a table"),
        ({"url": "plans.db", "table": "forecast"}, "is not a database's URL"),
        ({"url": "sqlite:///plans.db", "tabel": "forecast"}, 'Did you mean "deliver.table"'),
        ("https://example.com/forecast.csv", "is a web address"),
    ],
)
def test_a_wrong_destination_is_refused_with_the_study(nights, destination, message):
    with pytest.raises(InputError, match=message):
        nights.study(destination)


def test_a_table_gains_each_forecast_once_and_any_later_column(nights, tmp_path):
    study = nights.study(PLANS)
    deliver(study, nights.issue(CLOCKS_GO_BACK))
    live = nights.issue(CLOCKS_GO_BACK, [2.5, None, 4.5], **{"q97.5": 9.0, "model": "ridge"})
    deliver(study, live)
    deliver(study, live, again=True)
    columns = 'study, series, time, forecast, version, issued, "q97.5", model'
    first, second = ("v0001", "2025-01-01 06:00:00+00:00"), ("v0002", "2025-01-02 06:00:00+00:00")
    assert ask(tmp_path, f"select {columns} from forecast") == [
        ("sales", "007", "2025-10-26 02:00:00+02:00", 1.5, *first, None, None),
        ("sales", "007", "2025-10-26 02:00:00+01:00", 1.5, *first, None, None),
        ("sales", "007", "2025-10-26 03:00:00+01:00", 1.5, *first, None, None),
        ("sales", "007", "2025-10-26 02:00:00+02:00", 2.5, *second, 9, "ridge"),
        ("sales", "007", "2025-10-26 02:00:00+01:00", None, *second, 9, "ridge"),
        ("sales", "007", "2025-10-26 03:00:00+01:00", 4.5, *second, 9, "ridge"),
    ]


def test_studies_share_a_table(nights, tmp_path):
    live = nights.issue(DAYS)
    for name in ("north", "south"):
        deliver(nights.study(PLANS, name=name), live, again=True)
    assert ask(tmp_path, "select study, count(*) from forecast group by 1") == [("north", 3), ("south", 3)]


def test_forecasts_stored_by_the_first_release_are_delivered(nights, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "nightly/format1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    live = next((tmp_path / "old").rglob("live"))
    deliver(nights.study(PLANS), live)
    stored = pd.concat(map(pd.read_parquet, sorted(live.parent.glob("registry/issued/*"))))
    assert len(stored) and ask(tmp_path, "select version, forecast from forecast") == list(
        stored[["version", "forecast"]].itertuples(index=False, name=None)
    )


def test_a_table_of_something_else_is_left_alone(nights, tmp_path):
    (tmp_path / "out").mkdir()
    ask(tmp_path, "create table forecast as select 'mine' as note")
    with pytest.raises(DeliveryError, match="holds something else"):
        deliver(nights.study(PLANS), nights.issue(DAYS))
    assert ask(tmp_path, "select * from forecast") == [("mine",)]


def test_a_failure_stops_no_other_destination_and_is_made_up_in_full(nights, tmp_path):
    (tmp_path / "out").write_text("in the way")
    study = nights.study(PLANS, "${NOT_SET}/f.csv", "out/f.csv", "f.csv")
    for forecast in (1, 2):
        with pytest.raises(
            DeliveryError, match=r"(?s)plans.db.*4 attempts.*NOT_SET.*out/f.csv.*is published"
        ):
            deliver(study, live := nights.issue(DAYS, forecast))
        assert set(pd.read_csv(tmp_path / "f.csv")["forecast"]) == {forecast}
    (tmp_path / "out").unlink()
    deliver(nights.study(PLANS, "out/f.csv"), live)
    assert ask(tmp_path, "select version, sum(forecast) from forecast group by 1") == [
        ("v0001", 3),
        ("v0002", 6),
    ]
    assert set(pd.read_csv(tmp_path / "out/f.csv")["forecast"]) == {2}


def test_a_forecast_that_is_refused_half_way_leaves_no_row(nights, tmp_path, monkeypatch):
    monkeypatch.setattr(forecast_tables, "BATCH_ROWS", 1)
    (tmp_path / "out").mkdir()
    ask(tmp_path, "create table forecast (time, forecast check (forecast < 3))")
    nights.issue(DAYS)
    with pytest.raises(DeliveryError, match="CHECK constraint failed"):
        deliver(nights.study(PLANS), nights.issue(DAYS, [1, 2, 3]))
    assert ask(tmp_path, "select version, count(*) from forecast group by 1") == [("v0001", 3)]


@pytest.mark.slow
def test_postgresql_gets_zoned_times_and_later_columns_in_a_schema(nights, postgresql):
    study = nights.study({"url": postgresql.url("${DB_PASSWORD}"), "table": "public.Plan 100%"})
    deliver(study, nights.issue(CLOCKS_GO_BACK))
    deliver(study, nights.issue(CLOCKS_GO_BACK, **{"q97.5": 0.1}))
    rows = postgresql.execute(
        """select to_char(time at time zone 'UTC', 'HH24'), series, "q97.5" from "Plan 100%" """
    )
    assert rows == [(hour, "007", value) for value in (None, 0.1) for hour in ("00", "01", "02")]


@pytest.mark.slow
def test_a_wrong_password_fails_a_delivery_and_is_not_shown(nights, postgresql):
    study = nights.study({"url": postgresql.url("hunter2@wrong"), "table": "forecast"})
    with pytest.raises(DeliveryError, match="password authentication failed") as caught:
        deliver(study, nights.issue(DAYS))
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_a_database_that_goes_away_mid_write_gets_the_forecast_once(nights, postgresql, monkeypatch):
    monkeypatch.setattr(forecast_tables, "BATCH_ROWS", 1)
    study = nights.study({"url": postgresql.url(), "table": "forecast"})
    deliver(study, nights.issue(DAYS))
    postgresql.execute("""
        create function pause() returns trigger language plpgsql as 'begin perform pg_sleep(60); return new; end';
        create trigger pause before insert on forecast for each row when (new.forecast = 3) execute function pause()""")

    def crash():
        eventually(
            lambda: postgresql.execute("select pid from pg_stat_activity where wait_event = 'PgSleep'")
        )
        postgresql.stop()

    (crashing := threading.Thread(target=crash)).start()
    try:
        with pytest.raises(DeliveryError, match="All 4 attempts failed"):
            deliver(study, live := nights.issue(DAYS, [1, 2, 3]))
    finally:
        crashing.join()
        postgresql.start()
    counts = "select version, count(*) from forecast group by 1 order by 1"
    assert postgresql.execute(counts) == [("v0001", 3)]
    postgresql.execute("drop trigger pause on forecast")
    deliver(study, live)
    assert postgresql.execute(counts) == [("v0001", 3), ("v0002", 3)]


class Relay:
    """Passes connections on to a port, and hangs up on each once it has sent `most_bytes`."""

    def __init__(self, listener, port):
        self.listener, self.port, self.most_bytes, self.cuts = listener, port, sys.maxsize, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", self.port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        sent = 0
        with suppress(OSError), source:
            while (chunk := source.recv(4096)) and (sent := sent + len(chunk)) <= self.most_bytes:
                target.sendall(chunk)
            self.cuts += sent > self.most_bytes
            target.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
def test_a_store_that_goes_away_mid_write_keeps_the_earlier_object(nights, bucket):
    def delivered():
        return pd.read_csv(io.BytesIO(bucket.get("plans/f.csv")))["forecast"].tolist()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = Relay(listener, int(bucket.endpoint.rpartition(":")[2]))
        study = nights.study(
            f"{bucket.url}/plans/f.csv?endpoint_url=http://127.0.0.1:{listener.getsockname()[1]}"
        )
        deliver(study, nights.issue(DAYS))
        relay.most_bytes = 20_000
        with pytest.raises(DeliveryError, match="All 4 attempts failed"):
            deliver(study, live := nights.issue(pd.date_range("2025-01-01", periods=2001), 2))
        assert relay.cuts >= 4 and delivered() == [1.5] * 3
        relay.most_bytes = sys.maxsize
        deliver(study, live)
        assert delivered() == [2] * 2000
