from urllib.parse import unquote, urlsplit

import pytest

from nightcast import InputError
from nightcast.cli.main import main
from nightcast.schemas.loading import load_study
from nightcast.schemas.urls import redacted, without_secrets
from nightcast.store.secrets import resolve
from nightcast.tests.connections.servers import PASSWORD


@pytest.mark.parametrize(
    "password", ["hun@ter/2", "hun@ter?2", "2024/hunter", "2024#hunter", "hun/t@er", "a:b;c"]
)
def test_no_part_of_an_unescaped_password_is_shown(password):
    url = f"postgresql://me:{password}@db:5432/sales?password=1"
    assert without_secrets(url) == redacted(url) == "postgresql://db:5432/sales"


@pytest.mark.parametrize(
    "url", ["https://me:hun?t=er@host/a.csv", "https://me:hunter@host/a.csv?user=me@work&key=hunter"]
)
def test_nothing_is_shown_where_a_password_cannot_be_told_from_a_query_string(url):
    assert without_secrets(url) == redacted(url) == "https://..."


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:${DB_PASSWORD}@db/sales?sslmode=require",
        "postgresql://me:{{ prefect.blocks.secret.db-password }}@db/sales",
        "postgresql://me@db/sales",
        "s3://${KEY}:${SECRET}@bucket/part-?.csv?endpoint_url=https://storage.example.com",
        "https://host/@me/a.csv?key=${KEY}",
        "sqlite:////srv/me@work/sales.db",
    ],
)
def test_an_address_that_holds_no_secret_is_written_whole(url):
    assert redacted(url) == url


@pytest.mark.parametrize("placeholder", ["${SECRET}", "{{prefect.blocks.secret.db-password}}"])
def test_a_secret_arrives_whole_whatever_its_symbols(monkeypatch, placeholder):
    monkeypatch.setenv("SECRET", PASSWORD)
    monkeypatch.setenv("HOST", "db:5432")
    entry = f"https://me:{placeholder}@${{HOST}}/a.csv?key={placeholder}"
    address = resolve(entry, {"db-password": PASSWORD}.get)
    url = urlsplit(address.url)
    assert (unquote(url.password), url.port, unquote(url.query)) == (PASSWORD, 5432, f"key={PASSWORD}")
    assert "hunter2" not in repr(address) + address.scrub(f"Bad password {PASSWORD} in {address.url}")


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("data:\n  path: URL\n  path: URL", []),
        ("data: {target: y, path: a.csv, header: 'URL'}", []),
        ("data: {target: y, path: a.csv, 'URL'}", []),
        ("data: {target: y, path: a.csv}\ndeliver: URL", []),
        ("data: {target: y}", ["URL"]),
    ],
)
def test_a_mistake_in_the_study_shows_no_password(tmp_path, text, overrides):
    url = "postgresql://someone:hunter2@db/s?a=1"
    (tmp_path / "study.yaml").write_text(text.replace("URL", url))
    with pytest.raises(InputError) as caught:
        load_study(tmp_path / "study.yaml", [each.replace("URL", url) for each in overrides])
    assert "ter2" not in str(caught.value)


def test_a_variable_that_is_not_a_url_is_not_shown(gather, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "host=db password=hunter2")
    with pytest.raises(InputError, match=r"no file matches .*\$\{DATABASE_URL\}") as caught:
        gather(path="${DATABASE_URL}", query="select 1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize("password", ["${DB_PASSWORD}", PASSWORD], ids=["placeholder", "written out"])
def test_no_command_writes_a_password(postgresql, daily, tmp_path, monkeypatch, capfd, password):
    monkeypatch.chdir(tmp_path)
    postgresql.execute("create table sales (day date, sales numeric)")
    postgresql.append("sales", daily(100))
    url = postgresql.url(password)
    settings = ["data.query=select * from sales", "models=[ridge]", f"deliver={{url: '{url}', table: plan}}"]
    study = [url, "--target", "sales", "--horizon", "7", *(f"--set={setting}" for setting in settings)]
    for command in (["inspect"], ["init"], ["run"], ["predict"], ["tune", "--trials", "1"]):
        assert main([*command, *study]) == 0
    assert main(["run", *study, "--set", "data.query=select * from nowhere"]) == 2

    assert postgresql.execute("select version, count(*) from plan group by 1") == [("run", 7)]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"run.json", "report.html", "postgres-sales.yaml", "postgres-sales-tuned.yaml"} <= {
        path.name for path in files
    }
    assert not [path for path in files if b"hunter2" in bytes(path) + path.read_bytes()]
    assert "hunter2" not in "".join(capfd.readouterr())
    if password != PASSWORD:
        for written in ("postgres-sales.yaml", "postgres-sales-tuned.yaml"):
            assert main(["inspect", written]) == 0
