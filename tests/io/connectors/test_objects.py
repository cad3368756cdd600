"""Against a local S3 server, which boto3 fills and inspects."""

import gzip
import io
from pathlib import Path
from uuid import uuid4

import boto3
import polars as pl
import pyarrow.parquet
import pytest

import ripplerec as rr
from ripplerec import cli
from tests import servers


@pytest.fixture(scope="module")
def client():
    with servers.s3() as environment, pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        for name, value in environment.items():
            patch.setenv(name, value)
        yield boto3.Session().client("s3", endpoint_url=environment["AWS_ENDPOINT_URL"])


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, uuid4().hex
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()


@pytest.fixture
def bucket(client):
    return Bucket(client)


def parquet(table):
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def events(data):
    users, items = data.users.ids[data.events.user], data.items.ids[data.events.item]
    return sorted(zip(map(int, users), items, data.events.time, strict=True))


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("log.parquet", parquet),
        ("my log [1].csv", lambda log: log.write_csv().encode()),
        ("log.csv.gz", lambda log: gzip.compress(log.write_csv().encode())),
        ("log.jsonl", lambda log: log.write_ndjson().encode()),
        ("log.json", lambda log: log.write_json().encode()),
        (
            "report.csv",
            lambda log: f"\ufeffSales\n\n{log.write_csv(separator=';')}".replace("\n", "\r\n"),
        ),
    ],
)
def test_an_object_is_read_like_a_file(bucket, log, key, content):
    data = rr.read(url := bucket.put(key, content(log)))
    assert events(data) == sorted(log.rows())
    assert data.summary[0].endswith(f"from {url}.")


def test_parts_are_read_as_one_table(bucket, log):
    bucket.put("sales/_SUCCESS", b"")
    for shop, part in enumerate([log[:50], log[50:]]):
        bucket.put(f"sales/shop={shop}/part.parquet", parquet(part))
        bucket.put(f"sales/shop={shop}/part.csv", part.write_csv())
    for url in (f"{bucket.url}/sales/{end}" for end in ("", "*/*.parquet", "*/*.csv")):
        assert events(rr.read(url)) == sorted(log.rows())
        assert events(rr.read(url, where="shop = 1")) == sorted(log[50:].rows())


def test_the_commands_read_and_write_objects(bucket, log, capsys):
    items = bucket.put("items.csv", 'item,name\nsku-1,"=A1,\n""b"""\n')
    sales = bucket.put("log.parquet", parquet(log))
    assert cli.run(["fit", sales, "--items", items, "--model", "hybrids", "-o", "shop"]) == 0
    news = bucket.put("new.csv", "user,item,time\n=new(),sku-1,1700009999\n")
    assert cli.run(["update", "shop", news]) == 0
    for name in ("lists.csv", "lists.tsv", "lists.jsonl", "lists.parquet"):
        for target in (name, f"{bucket.url}/{name}"):
            assert cli.run(["recommend", "shop", "-o", target]) == 0
    for name in ("lists.csv", "lists.tsv", "lists.jsonl"):
        assert bucket.get(name) == Path(name).read_bytes()
    assert b"\n'=new()," in bucket.get("lists.csv")
    assert pl.read_parquet(bucket.get("lists.parquet")).equals(rr.load("shop").recommend())
    assert "=new()" in rr.read(f"{bucket.url}/lists.csv").users.ids
    assert servers.PASSWORD not in "".join(capsys.readouterr())


@pytest.mark.parametrize("name", ["lists.csv", "lists.parquet"])
def test_a_failure_leaves_the_old_object(bucket, log, name):
    def batches():
        yield log
        raise rr.InputError("stop")

    with pytest.raises(rr.InputError, match="stop"):
        rr.write(batches(), bucket.put(name, b"old"))
    assert bucket.get(name) == b"old"


def test_mistakes_get_one_line_that_names_the_object(bucket, log):
    whole = gzip.compress(log.write_csv().encode())
    zoned = pyarrow.table({"time": pyarrow.array([0], pyarrow.timestamp("us", "+05:30"))})
    pyarrow.parquet.write_table(zoned, "zoned.parquet")
    for url, cause in [
        (bucket.put("zoned.parquet", Path("zoned.parquet").read_bytes()), "local copy"),
        (f"{bucket.url}/none.csv", "(?i)not exist|not found"),
        (f"{bucket.url}/none.parquet", "(?i)not exist|not found"),
        (f"{bucket.url}/none/", "matches no"),
        (f"{bucket.url}/none/*.csv", "matches no"),
        (bucket.put("old.csv", b"user,item\n1,caf\xe9\n"), "not UTF-8"),
        (bucket.put("book.xlsx", b"PK"), "Download other formats"),
        (bucket.put("cut.csv.gz", whole[: len(whole) // 2]), "Cannot read"),
        (bucket.put("wide.csv", log.write_csv() + "1,2,3,4,5\n"), f"row {len(log) + 2}"),
    ]:
        with pytest.raises(rr.InputError, match=cause) as caught:
            rr.read(url)
        assert url in str(caught.value) and "\n" not in str(caught.value)
    with pytest.raises(rr.InputError, match="bucket does not exist"):
        rr.write(log, "s3://no-such-bucket/lists.csv")
    with pytest.raises(rr.InputError, match="from the environment"):
        rr.read(f"s3://key:secret@{bucket.name}/log.csv")
