import sqlite3
import sys
import threading
import traceback
from contextlib import closing

import pandas as pd
import pytest

from nightcast import InputError, NightcastError
from nightcast.nightly.agenda import training_settings
from nightcast.schemas import limits
from nightcast.schemas.loading import load_study
from nightcast.store import queries
from nightcast.store.sources import gather_sources
from nightcast.tests.connections.servers import PASSWORD, eventually, free_port

SALES = {"path": "sqlite:///sales.db", "query": "select * from sales", "target": "sales"}


def store(file, **tables):
    with closing(sqlite3.connect(file)) as connection:
        for name, table in tables.items():
            table.to_sql(name, connection, index=False, if_exists="replace")


def rows_of(sources):
    return pd.read_parquet(sources.files[0].path)


def test_a_query_gives_the_panel_that_its_export_gives(tmp_path, daily, read_panel):
    rows = pd.concat([daily(30).assign(store="007"), daily(30, seed=1).assign(store="50% a:b")])
    store(tmp_path / "sales.db", sales=rows)
    rows.to_csv(tmp_path / "sales.csv", index=False)
    query = "select * from sales where store like '%:b' or store = '007';"
    pd.testing.assert_frame_equal(
        read_panel(**SALES | {"query": query}, series="store"),
        read_panel(path="sales.csv", target="sales", series="store"),
    )


def test_inputs_come_from_queries_too(tmp_path, daily, read_panel):
    rows = daily(33).assign(price=range(33), rain=range(100, 133))
    store(
        tmp_path / "sales.db", sales=rows[["day", "sales", "price"]][:30], planned=rows[["day", "price"]][30:]
    )
    store(tmp_path / "weather.db", weather=rows[["day", "rain"]][:30])
    inputs = {
        "future": {"query": "select * from planned"},
        "join": {"path": "sqlite:///weather.db", "query": "select * from weather", "delay": "0"},
    }
    panel = read_panel(**SALES, **inputs, known="price", past="rain")
    assert list(panel["known:price"]) == list(range(33))
    assert list(panel["past:rain"].dropna()) == list(range(100, 130))


def test_a_night_goes_on_without_a_query_of_inputs(tmp_path, daily, gather):
    store(tmp_path / "sales.db", sales=daily(5))
    found = gather(may_lack_inputs=True, **SALES, future={"query": "select * from planned"})
    assert len(found.files) == 1 and "no such table: planned" in found.absent[0]


def test_the_order_of_rows_is_news_only_where_it_has_a_meaning(tmp_path, daily, gather):
    def digests(rows):
        store(tmp_path / "sales.db", sales=rows)
        cases = {}, {"time": "row"}, {"duplicates": "last"}, {"query": "select sales from sales"}
        return [gather(**SALES | case).digest for case in cases]

    rows = daily(20)
    first, backwards = digests(rows), digests(rows[::-1])
    assert [one == other for one, other in zip(first, backwards, strict=True)] == [True, False, False, False]
    for changed in (rows.assign(sales=rows["sales"][::-1].to_numpy()), pd.concat([rows, rows[:1], rows[:1]])):
        assert digests(changed)[0] != first[0]


def test_where_the_rows_come_from_and_go_to_shapes_no_model():
    plain = load_study({"data": {"path": "sales.csv", "target": "sales"}})
    connected = load_study({"data": SALES | {"future": {"query": "select 1"}}, "deliver": "out.csv"})
    assert training_settings(connected) == training_settings(plain)


def test_a_column_whose_type_changes_between_batches_keeps_its_values(tmp_path, read_panel, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 2)
    values = [(1, None), (2, None), (2.5, 7), (4, "n/a"), (5, 8.25), (6, 9)]
    with closing(sqlite3.connect(tmp_path / "sales.db")) as connection, connection:
        connection.execute("create table sales (day, sales, price)")
        rows = [(f"2024-01-0{day}", *pair) for day, pair in enumerate(values, 1)]
        connection.executemany("insert into sales values (?, ?, ?)", rows)
    panel = read_panel(**SALES, past="price")
    assert list(panel["target:sales"]) == [1, 2, 2.5, 4, 5, 6]
    assert list(panel["past:price"].fillna(-1)) == [-1, -1, 7, -1, 8.25, 9]


@pytest.mark.parametrize("path", ["sqlite:///sales.db", "${DATABASE_URL}", "sqlite:///${FILE}"])
def test_a_relative_database_is_beside_the_study_file(tmp_path, daily, monkeypatch, path):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///sales.db")
    monkeypatch.setenv("FILE", "sales.db")
    (folder := tmp_path / "100%25 of q1? #2").mkdir()
    (folder / "study.yaml").write_text(
        f"data:\n  path: {path}\n  query: select * from sales\n  target: sales"
    )
    data = load_study(folder / "study.yaml").data
    with pytest.raises(InputError, match="There is no database at"):
        gather_sources(data, tmp_path)
    assert [file.name for file in folder.iterdir()] == ["study.yaml"]
    store(folder / "sales.db", sales=daily(5))
    assert len(rows_of(gather_sources(data.redacted(), tmp_path))) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"query": None}, "has no query. Add data.query"),
        ({"query": "select * from sale"}, "no such table: sale. Check the address and the query"),
        ({"query": "select * from sales where 0"}, "the query gave no rows"),
        ({"query": "drop table sales"}, "readonly"),
        ({"path": "sqlite://sales.db"}, "names no file"),
        ({"path": "postgress://db/sales"}, 'nothing installed knows "postgress://"'),
        ({"path": "${NOT_SET}"}, "the variable NOT_SET is empty or not set"),
        ({"future": "sqlite:///sales.db"}, r"data.future: .* Write it as \{path: URL, query: SQL\}"),
    ],
)
def test_a_mistake_is_named_and_harms_nothing(tmp_path, daily, gather, settings, message):
    store(tmp_path / "sales.db", sales=daily(5))
    with pytest.raises(InputError, match=message):
        gather(**SALES | settings)
    assert len(rows_of(gather(**SALES))) == 5


@pytest.mark.parametrize("path", ["sales.csv", "sales.db", "s3://bucket/sales.csv"])
def test_a_query_on_a_file_is_refused(path):
    with pytest.raises(InputError, match="has a query, so it needs a database's URL"):
        load_study({"data": SALES | {"path": path}})


def test_an_endless_result_is_refused_at_the_limit(tmp_path, daily, gather, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "rows", 1000)
    store(tmp_path / "sales.db", sales=daily(5))
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    with pytest.raises(InputError, match="more than 1,000 rows"):
        gather(**SALES | {"query": endless})


@pytest.mark.parametrize(
    ("path", "module", "extra"),
    [
        ("postgresql://127.0.0.1/sales", "adbc_driver_postgresql", "postgres"),
        ("s3://bucket/a.csv", "s3fs", "s3"),
    ],
)
def test_a_missing_extra_names_its_install_command(gather, monkeypatch, path, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    with pytest.raises(InputError, match=rf'pip install ".\[{extra}\]"'):
        gather(path=path, query="select 1" if extra == "postgres" else None)


@pytest.mark.slow
class TestPostgreSQL:
    @pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+psycopg"])
    def test_decimals_zoned_times_and_its_own_types_keep_their_values(self, postgresql, read_panel, scheme):
        meter = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
        postgresql.execute(f"""
            create type tariff as enum ('day', 'night');
            create table readings as select
                timestamptz '2014-04-06 00:00+11' + n * interval '1 hour' as "Time", uuid '{meter}' as meter,
                (n + 1.234)::numeric(12, 3) as load, nullif(n, 2) * 0.1 as price, tariff 'day' as tariff,
                n % 2 = 0 as flag, jsonb '{{"a": [1]}}' as extra, array[n] as list, interval '1 month' as term,
                time '06:30' as clock, 'NaN'::numeric as unknown, null as nothing
            from generate_series(0, 5) n""")
        panel = read_panel(
            path=postgresql.url("${DB_PASSWORD}").replace("postgresql", scheme, 1),
            query="select * from readings where tariff::text like 'd%' order by load desc; -- all of them",
            time="Time",
            target="load",
            series=["meter", "tariff"],
            past="price",
            timezone="Australia/Melbourne",
        )
        clock = ["00 +1100", "01 +1100", "02 +1100", "02 +1000", "03 +1000", "04 +1000"]
        assert list(panel["time"].dt.strftime("%H %z")) == clock
        assert list(panel["target:load"]) == pytest.approx([1.234, 2.234, 3.234, 4.234, 5.234, 6.234])
        assert list(panel["past:price"].fillna(-1)) == pytest.approx([0, 0.1, -1, 0.3, 0.4, 0.5])
        assert set(panel["series"]) == {f"{meter}/day"}

    def test_money_intervals_and_endless_dates_mean_what_they_say(self, postgresql, gather):
        postgresql.execute("create domain price as money")
        values = (
            "12.34::money, 5.6::price as p, 0.1::real, interval '90 min', 'infinity'::date, 2 ^ 53 as big"
        )
        rows = rows_of(gather(path=postgresql.url(), query=f"select {values}; /* the end */"))
        assert rows.fillna("none").iloc[0].tolist() == [12.34, 5.6, 0.1, 5400, "none", 2**53]

    def test_a_query_runs_once(self, postgresql, gather):
        postgresql.execute("""create function logged() returns int language plpgsql
            as 'begin raise log ''it ran %'', 6 * 7; return 1; end'""")
        gather(path=postgresql.url(), query="with once as materialized (select logged()) select * from once")
        assert (postgresql.folder / "log").read_text().count("it ran 42") == 1

    def test_the_same_rows_in_another_order_are_nothing_new(self, postgresql, gather):
        postgresql.execute(
            "create table t as select current_date + n as day, n::text, n / 3.0 as y from generate_series(1, 99) n"
        )
        settings = {"path": postgresql.url(), "query": "select * from t order by random()"}
        first, second = gather(**settings), gather(**settings)
        assert first.files[0].sha256 != second.files[0].sha256 and first.digest == second.digest
        postgresql.execute("update t set y = y + 1e-9 where n = '7'")
        assert gather(**settings).digest != first.digest

    def test_a_password_may_be_written_out_with_its_symbols(self, postgresql, gather):
        assert rows_of(gather(path=postgresql.url(PASSWORD), query="select 7 as y"))["y"].tolist() == [7]

    @pytest.mark.parametrize("scheme", ["postgresql", "postgresql+psycopg"])
    def test_a_wrong_password_is_refused_at_once_and_not_shown(self, postgresql, gather, scheme):
        refused_before = (postgresql.folder / "log").read_text().count("authentication failed")
        url = postgresql.url("wrong@hunter2").replace("postgresql", scheme, 1)
        with pytest.raises(InputError, match="password authentication failed") as caught:
            gather(path=url, query="select 1")
        assert "hunter2" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
        assert (postgresql.folder / "log").read_text().count("authentication failed") == refused_before + 1

    def test_an_empty_result_is_refused_unless_it_is_of_future_inputs(self, postgresql, gather):
        empty = "select current_date as day, 1.5 as price where false"
        with pytest.raises(InputError, match="the query gave no rows"):
            gather(path=postgresql.url(), query=empty)
        found = gather(path=postgresql.url(), query="select 1 as y", future={"query": empty})
        assert pd.read_parquet(found.files[1].path).to_dict("list") == {"day": [], "price": []}

    def test_a_query_cannot_write(self, postgresql, gather):
        postgresql.execute("create sequence numbers")
        with pytest.raises(InputError, match="read-only transaction"):
            gather(path=postgresql.url(), query="select nextval('numbers')")

    def test_a_vast_result_is_refused_at_the_limit(self, postgresql, gather, monkeypatch):
        monkeypatch.setitem(limits.LIMITS, "rows", 1000)
        with pytest.raises(InputError, match="more than 1,000 rows"):
            gather(path=postgresql.url(), query="select generate_series(1, 100000000000) as y")

    def test_a_server_that_is_down_is_tried_again(self, postgresql, gather):
        url = postgresql.url().replace(str(postgresql.port), str(free_port()))
        with pytest.raises(NightcastError, match=r"Connection refused.* All 4 attempts failed"):
            gather(path=url, query="select 1")

    def test_a_read_that_is_cut_short_starts_again(self, postgresql, gather):
        postgresql.execute("create table pause as select 60 as seconds")
        query = """select n from generate_series(1, 50000) n
            where n < 40000 or n > 40000 or pg_sleep((select seconds from pause)) is not null"""

        def cut():
            ((reader,),) = eventually(
                lambda: postgresql.execute("select pid from pg_stat_activity where wait_event = 'PgSleep'")
            )
            postgresql.execute("update pause set seconds = 0")
            cuts.extend(postgresql.execute(f"select pg_terminate_backend({reader})"))

        cuts = []
        (cutting := threading.Thread(target=cut)).start()
        rows = rows_of(gather(path=postgresql.url(), query=query))
        cutting.join()
        assert cuts == [(True,)] and rows["n"].tolist() == list(range(1, 50001))
