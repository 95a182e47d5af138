import json
import traceback
from concurrent.futures import ThreadPoolExecutor

import boto3
import pandas as pd
import pytest

from nightcast import InputError
from nightcast.schemas import limits

pytestmark = pytest.mark.slow
CONTENT = "day,sales\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n"


def test_every_object_under_a_prefix_is_read_past_one_page_of_listing(bucket, read_panel):
    def put(number):
        day = pd.Timestamp("2020-01-01") + pd.Timedelta(days=number)
        bucket.put(f"sales/{number}.csv", f"day,sales\n{day:%Y-%m-%d},{number}\n")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(put, range(1010)))
    for key, content in {"sales/": "", "sales/_SUCCESS": "ok", "sales-old/1.csv": CONTENT}.items():
        bucket.put(key, content)
    assert list(read_panel(path=f"{bucket.url}/sales/", target="sales")["target:sales"]) == list(range(1010))


@pytest.mark.parametrize("pattern", ["sales", "sales/store=*", "sales/*/part-?.parquet", "**/*.parquet"])
def test_partition_folders_give_a_column(bucket, read_panel, daily, pattern):
    for number, store in enumerate(["a", "b c"]):
        bucket.put(f"sales/store={store}/part-0.parquet", daily(5).assign(sales=number).to_parquet())
    panel = read_panel(path=f"{bucket.url}/{pattern}", target="sales", series="store")
    assert panel.groupby("series")["target:sales"].sum().to_dict() == {"a": 0, "b c": 5}


def test_a_later_run_sees_what_was_added_changed_and_removed(bucket, gather):
    bucket.put("p10.csv", CONTENT)
    bucket.put("future.csv", CONTENT)
    settings = {"path": f"{bucket.url}/*.csv", "future": f"{bucket.url}/future.csv"}
    first = gather(**settings)
    assert gather(**settings).digest == first.digest
    bucket.put("p2.csv", CONTENT)
    files = [(file.role, file.name) for file in gather(**settings).files]
    assert files == [("path", "p2.csv"), ("path", "p10.csv"), ("future", "future.csv")]
    bucket.client.delete_object(Bucket=bucket.name, Key="p2.csv")
    assert gather(**settings).digest == first.digest
    bucket.put("p10.csv", CONTENT.replace(",3", ",4"))
    assert gather(**settings).digest != first.digest


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/nothing/*.csv", "No object matches"),
        ("/nothing.csv", "No object matches"),
        ("-other/sales.csv", "No object matches"),
        ("/delta/", "is a Delta table"),
        ("/large/", "more than 60 bytes"),
    ],
)
def test_what_cannot_be_read_is_refused_before_any_download(
    bucket, gather, tmp_path, monkeypatch, path, message
):
    monkeypatch.setitem(limits.LIMITS, "bytes", 60)
    for key in ("delta/_delta_log/0.json", "delta/part-0.parquet", "large/1.csv", "large/2.csv"):
        bucket.put(key, CONTENT)
    with pytest.raises(InputError, match=message):
        gather(path=bucket.url + path)
    assert not (tmp_path / "downloads").exists()


@pytest.mark.parametrize("key", ["sales.csv", "*.csv", ""])
def test_credentials_in_the_url_are_used_and_never_shown(bucket, gather, monkeypatch, key):
    bucket.put("sales.csv", CONTENT)
    users = boto3.Session().client("iam", endpoint_url=bucket.endpoint)
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
    users.create_user(UserName=bucket.name)
    users.put_user_policy(UserName=bucket.name, PolicyName="all", PolicyDocument=json.dumps(policy))
    access = users.create_access_key(UserName=bucket.name)["AccessKey"]
    bucket.check_credentials(True)
    url = f"s3://${{KEY}}:${{SECRET}}@{bucket.name}/{key}?endpoint_url={bucket.endpoint}"
    monkeypatch.setenv("KEY", access["AccessKeyId"])

    monkeypatch.setenv("SECRET", "hunter2/+wrong")
    with pytest.raises(InputError, match="Check the credentials") as caught:
        gather(path=url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
    monkeypatch.setenv("SECRET", access["SecretAccessKey"])
    assert gather(path=url).files[0].path.read_text() == CONTENT
