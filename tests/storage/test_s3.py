import os
import signal
import subprocess
from pathlib import Path

import boto3
import pytest
from moto.s3.exceptions import AccessForbidden, S3ClientError
from moto.s3.models import S3Backend
from moto.server import ThreadedMotoServer

import normcli
from normcli.storage import s3
from normcli.storage.s3 import redacted
from normcli.storage.sources import find_sources
from normcli.tables.table import Table
from tests.helpers import NORMCLI, SAMPLES, run, write

SECRET = "dummy-secret-for-tests"


class Busy(S3ClientError):
    code = 503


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
    s3._connect.cache_clear()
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
    part = "part-00000-train.parquet"
    assert keys == [f"out/.{part}.normcli", "out/_SUCCESS", f"out/{part}"]


def test_a_large_object_is_copied_in_parts(bucket, monkeypatch):
    def refuse(*_, **__):
        raise AccessForbidden("S3 copies at most 5 GB in one request")

    monkeypatch.setattr(S3Backend, "copy_object", refuse)
    bucket.put_object(Key="a", Body=b"x" * (9 << 20))
    s3.copy("s3://data/a", "s3://data/b")
    assert body(bucket, "b") == body(bucket, "a")


@pytest.mark.parametrize("fault", ["refusal", "signal"])
def test_an_upload_that_is_cut_short_leaves_nothing(bucket, monkeypatch, fault):
    def upload_part(backend, name, upload, number, *rest, **more):
        if number == 2 and fault == "refusal":
            raise AccessForbidden("refused")
        if number == 2:
            process.send_signal(signal.SIGINT)
            raise Busy("SlowDown", "try again")  # so the upload cannot end before the signal lands
        return real(backend, name, upload, number, *rest, **more)

    real = S3Backend.upload_part
    monkeypatch.setattr(S3Backend, "upload_part", upload_part)
    bucket.put_object(Key="o.csv", Body=b"earlier")
    normcli.fit(write("t.csv", "x,k\n" + f"1,{'k' * 999}\n" * 9000)).save("s.json")
    command = [NORMCLI, "apply", "t.csv", "-s", "s.json", "-o", "s3://data/o.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        errors = process.communicate(timeout=120)[1]
    if fault == "signal":
        assert (process.returncode, errors) == (-signal.SIGINT, "")
    else:
        assert process.returncode == 1 and errors.startswith("error: s3://data/o.csv: ")
    assert body(bucket, "o.csv") == b"earlier"
    assert list(bucket.multipart_uploads.all()) == []


@pytest.mark.parametrize("key", ["csv/day=1/train.csv", "parquet/day=1/train.parquet"])
@pytest.mark.parametrize("change", ["replace", "delete"])
def test_two_versions_of_an_object_are_never_blended(bucket, key, change):
    bucket.put_object(Key=f"{key}2", Body=body(bucket, key))
    sources = find_sources([f"s3://data/{key}2", f"s3://data/{key}"])
    with Table(sources, normcli.ReadOptions()) as table, sources[1].open() as file:
        file.read(100)
        if change == "replace":
            bucket.put_object(Key=key, Body=body(bucket, key).replace(b"7", b"8"))
        else:
            bucket.Object(key).delete()
        for read in (lambda: file.read(100), lambda: list(table.read([], [0]))):
            with pytest.raises(normcli.DataError, match=f"^s3://data/{key}: the file changed"):
                read()


def test_folders_and_patterns_mean_what_they_do_on_disk(bucket):
    names = ["top.csv", "_SUCCESS", "x[1].csv", "x1.csv", "day=1/a.csv", "day=1/000000_0"]
    names += ["day=1/notes.md", "day=2/h=0/b.csv", "day=2/.b.csv.crc", "_temporary/0/c.csv"]
    for name in names:
        bucket.put_object(Key=write(f"h/{name}", "x\n1\n"), Body=b"x\n1\n")
    patterns = ["h", "h/", "h/*", "h/*/", "h/day=*", "h/day=?/*", "h/*.csv", "h/*/*.csv", "h/**"]
    patterns += ["h/**/*.csv", "h/**/h=0", "h/x[1].csv", "h/x[0-9].csv", "h/day=[^1]", "[h]/t*"]
    for pattern in patterns:
        local, remote = (
            [(s.path.removeprefix(root), s.partitions) for s in find_sources([root + pattern])]
            for root in ("", "s3://data/")
        )
        assert local == remote, pattern


@pytest.mark.parametrize("source", ["parquet", "parquet/day=1", "parquet/*/*.parquet"])
def test_a_delta_table_is_refused(bucket, source):
    bucket.put_object(Key="parquet/_delta_log/0.json", Body=b"{}")
    with pytest.raises(normcli.DataError, match="s3://data/parquet is a Delta Lake table"):
        normcli.fit(f"s3://data/{source}")
