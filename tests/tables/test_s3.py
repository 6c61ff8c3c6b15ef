import os
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

from normcli.tables.s3 import redacted
from tests.helpers import SAMPLES, run

SECRET = "dummy-secret-for-tests"


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    bucket = boto3.resource("s3").Bucket("data")
    bucket.create()
    bucket.objects.all().delete()
    for name in ("train.csv", "train.parquet"):
        bucket.put_object(Key=f"{name[6:]}/day=1/{name}", Body=(SAMPLES / name).read_bytes())
    yield bucket
    bucket.meta.client.close()
    server.stop()


def body(bucket, key):
    return bucket.Object(key).get()["Body"].read()


@pytest.mark.parametrize("source", ["csv/day=1/train.csv", "parquet", "csv/*/*.csv"])
def test_inputs_outputs_and_stats(bucket, source):
    run("fit", f"s3://data/{source}", "-m", "robust", "-o", "s3://data/s.json")
    run("fit", SAMPLES / "train.csv", "-m", "robust", "-o", "s.json")
    assert body(bucket, "s.json") == Path("s.json").read_bytes()
    run("apply", "s3://data/csv/day=1/train.csv", "-s", "s3://data/s.json", "-o", "s3://data/o.csv")
    assert body(bucket, "o.csv") == run("apply", SAMPLES / "train.csv", "-s", "s.json").stdout


def test_a_failure_keeps_the_object_and_the_secret(bucket):
    run("fit", "-o", "s.json", stdin="x\n1\n3\n")
    bucket.put_object(Key="o.csv", Body=b"earlier")
    failures = [
        run("apply", "-s", "s.json", "-o", "s3://data/o.csv", stdin="x\n1\noops\n", code=1),
        run("fit", "s3://data/absent.csv", code=1),
        run("apply", "-s", "s.json", "-o", "s3://absent/o.csv", stdin="x\n1\n", code=1),
        run("fit", f"s3://key:{SECRET}@data/a.csv", code=2),
        run("fit", "-o", f"s3://key:{SECRET}@data/a.json", stdin="x\n1\n", code=2),
    ]
    assert body(bucket, "o.csv") == b"earlier"
    assert not any(SECRET in failure.stderr for failure in failures)
    assert redacted(f"refused {SECRET}") == "refused ***"


def test_a_cluster_writes_its_parts_there(bucket):
    run("fit", "s3://data/parquet", "--cluster", "local", "-o", "s.json")
    run("apply", "s3://data/parquet", "-s", "s.json", "--cluster", "local", "-o", "s3://data/out")
    keys = [item.key for item in bucket.objects.filter(Prefix="out/") if not item.key.endswith("/")]
    assert keys == ["out/_SUCCESS", "out/part-00000-train.parquet"]
