import gzip
import io
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import boto3
import numpy as np
import polars as pl
import pytest
from moto.s3.exceptions import AccessForbidden, S3ClientError
from moto.s3.models import S3Backend
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

import normcli
from normcli.storage import s3
from normcli.storage.sources import find_sources
from normcli.tables.table import Table
from normcli.tables.table_pass import TablePass
from tests.helpers import NORMCLI, SAMPLES, close, run, write

pytestmark = pytest.mark.slow
SECRET = "dummy-secret-for-tests"


class Busy(S3ClientError):
    code = 503


class Mock:
    """S3 on loopback. It notes each request, and `answer` may reply to one in its place."""

    def __init__(self):
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.requests, self.bytes_sent = [], 0
        self.answer = lambda request: None

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.requests.append(("LIST" if "list-type" in request.args else request.method, request))
        response = self.answer(request) or Response.from_app(self.moto, environ, buffered=True)
        self.bytes_sent += len(response.data) * (request.method == "GET")
        return response(environ, start_response)

    def count(self, kind):
        return sum(seen == kind for seen, _ in self.requests)


def denial(message="Access Denied"):
    return Response(f"<Error><Code>AccessDenied</Code><Message>{message}</Message></Error>", 403)


@pytest.fixture
def mock():
    return Mock()


@pytest.fixture
def bucket(monkeypatch, mock):
    server = make_server("127.0.0.1", 0, mock, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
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
    mock.requests.clear()
    yield bucket
    bucket.meta.client.close()
    server.shutdown()
    server.server_close()


def body(bucket, key):
    return bucket.Object(key).get()["Body"].read()


@pytest.mark.parametrize("source", ["csv/day=1/train.csv", "parquet", "csv/*/*.csv"])
def test_inputs_outputs_and_stats(bucket, source):
    run("fit", f"s3://data/{source}", "-m", "robust", "-o", "s3://data/s.json")
    for name in ("train.csv", "train.parquet"):
        write(f"{name[6:]}/day=1/{name}", (SAMPLES / name).read_bytes())
    run("fit", source, "-m", "robust", "-o", "s.json")
    assert body(bucket, "s.json") == Path("s.json").read_bytes()
    run("apply", "s3://data/csv/day=1/train.csv", "-s", "s3://data/s.json", "-o", "s3://data/o.csv")
    assert body(bucket, "o.csv") == run("apply", SAMPLES / "train.csv", "-s", "s.json").stdout


def test_a_failure_keeps_the_object_and_the_secret(bucket, mock):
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
    mock.answer = lambda request: denial(f"refused {SECRET}") if request.method == "GET" else None
    for source in ("csv/", "csv/day=1/train.csv", "parquet/day=1/train.parquet"):
        with pytest.raises(normcli.DataError, match=r"refused \*\*\*$"):
            normcli.fit(f"s3://data/{source}")


def test_a_cluster_writes_its_parts_there(bucket):
    run("fit", "s3://data/parquet", "--cluster", "local", "-o", "s.json")
    run("apply", "s3://data/parquet", "-s", "s.json", "--cluster", "local", "-o", "s3://data/out")
    keys = [item.key for item in bucket.objects.filter(Prefix="out/") if not item.key.endswith("/")]
    assert keys == ["out/day=1/train.parquet"]


def test_a_folder_is_brought_up_to_date(bucket, mock):
    run("fit", "s3://data/csv", "-o", "s3://data/s.json")
    time.sleep(1.1)  # S3 tells times to the second
    job = "apply s3://data/csv -s s3://data/s.json --to parquet -o s3://data/csv/lake/ --skip-done"
    run(*job.split())
    bucket.put_object(Key="csv/day=2/test.csv", Body=(SAMPLES / "test.csv").read_bytes())
    mock.requests.clear()
    run(*job.split())
    assert not any("day=1" in one.path for kind, one in mock.requests if kind == "PUT")
    keys = [item.key for item in bucket.objects.filter(Prefix="csv/lake/")]
    assert keys == ["csv/lake/day=1/train.parquet", "csv/lake/day=2/test.parquet"]


@pytest.mark.parametrize("moment", ["HEAD", "PUT"])
def test_a_merge_notices_that_another_has_replaced_the_file(bucket, mock, moment):
    normcli.fit(SAMPLES / "train.csv", output="s3://data/s.json")

    def overtake(request):
        if request.method == moment and mock.count("GET"):
            mock.answer = lambda _: None
            bucket.put_object(Key="s.json", Body=b"another run's")

    today, mock.answer = normcli.fit(SAMPLES / "test.csv"), overtake
    with pytest.raises(normcli.DataError, match=r"s\.json: the file changed"):
        normcli.merge("s3://data/s.json", today, output="s3://data/s.json")
    assert body(bucket, "s.json") == b"another run's"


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
    bucket.put_object(Key=key, Body=body(bucket, key) * 200)  # more than is read ahead
    sources = find_sources([f"s3://data/{key}2", f"s3://data/{key}"])
    with Table(sources, normcli.ReadOptions()) as table, sources[1].open() as file:
        file.read(100)
        if change == "replace":
            bucket.put_object(Key=key, Body=body(bucket, key).replace(b"7", b"8"))
        else:
            bucket.Object(key).delete()
        for read in (file.read, lambda: list(TablePass(table, table.plain_schema(), [], [0]))):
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


@pytest.mark.parametrize("source", ["", "parquet", "parquet/day=1", "parquet/*/*.parquet", "p*/d*"])
def test_a_delta_table_is_refused(bucket, source):
    bucket.put_object(Key="parquet/_delta_log/0.json", Body=b"{}")
    with pytest.raises(normcli.DataError, match="s3://data/parquet is a Delta Lake table"):
        normcli.fit(f"s3://data/{source}")


def test_a_log_is_found_beyond_the_first_page_of_a_listing(bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    for key in ("a.txt", "b.txt", "c.txt", "metadata/v1.metadata.json"):
        bucket.put_object(Key=f"parquet/{key}", Body=b"{}")
    with pytest.raises(normcli.DataError, match="s3://data/parquet is an Iceberg table"):
        normcli.fit("s3://data/parquet/day=1")


def put_parquet(bucket, rows, group_rows):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 20)))
    frame.write_parquet(file := io.BytesIO(), row_group_size=group_rows)
    bucket.put_object(Key="t.parquet", Body=file.getvalue())
    return frame, len(file.getvalue())


@pytest.mark.parametrize("group_rows", [100, 5000])
def test_requests_for_a_parquet_file_of_20_row_groups(bucket, mock, group_rows):
    frame, size = put_parquet(bucket, 20 * group_rows, group_rows)
    stats = normcli.fit("s3://data/t.parquet")
    assert mock.count("GET") <= 15 and mock.bytes_sent < 1.5 * size
    close(stats.summary()["center"], frame.mean().row(0))
    assert stats.apply("s3://data/t.parquet").equals(stats.apply(frame))


def test_one_column_of_a_parquet_file_is_not_the_whole_download(bucket, mock):
    _, size = put_parquet(bucket, 100_000, 50_000)
    assert normcli.fit("s3://data/t.parquet", columns="column_7").rows == 100_000
    assert mock.bytes_sent < size / 4


def test_requests_for_a_gzip_file_of_8_mb(bucket, mock):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(220_000, 4)))
    bucket.put_object(Key="t.csv.gz", Body=(packed := gzip.compress(frame.write_csv().encode(), 1)))
    close(normcli.fit("s3://data/t.csv.gz").summary()["center"], frame.mean().row(0))
    assert len(packed) > 8e6 and mock.count("GET") <= 8


@pytest.mark.parametrize("source", ["a/b/t", "a/b/t/*/*.csv"])
def test_requests_for_a_folder_of_33_subfolders(bucket, mock, source):
    for n in range(33):
        bucket.put_object(Key=f"a/b/t/{n}/p.csv", Body=f"x\n{n}.5\n")
    run("fit", f"s3://data/{source}", "-o", "s3://data/s.json")
    assert mock.count("LIST") <= 12 and mock.count("GET") == 33
    assert normcli.load("s3://data/s.json").rows == 33


@pytest.mark.parametrize("key", ["csv/day=1/train.csv", "parquet/day=1/train.parquet"])
def test_a_body_that_breaks_off_is_fetched_again(bucket, mock, key):
    def break_off(request):
        if request.method != "GET" or mock.count("GET") > breaks:
            return None
        response = Response.from_app(mock.moto, request.environ, buffered=True)
        response.response = [response.data[: len(response.data) // 2]]
        return response

    mock.answer, breaks = break_off, 2
    assert (
        normcli.fit(f"s3://data/{key}")
        .summary()
        .equals(normcli.fit(SAMPLES / Path(key).name).summary())
    )
    breaks = 100
    with pytest.raises(normcli.DataError, match=f"^s3://data/{key}: the download broke off"):
        normcli.fit(f"s3://data/{key}")


def test_a_policy_that_allows_only_some_folders(bucket, mock):
    def policy(request):
        key = request.args.get("prefix", request.path.removeprefix("/data/"))
        return None if key.startswith(("csv/", "out/")) else denial()

    mock.answer = policy
    for source in ("csv", "csv/", "csv/*/*.csv"):
        assert normcli.fit(f"s3://data/{source}").rows == normcli.fit(SAMPLES / "train.csv").rows
    with pytest.raises(normcli.DataError, match=r"^s3://data/parquet: .*AccessDenied"):
        normcli.fit("s3://data/parquet")
    run("fit", "s3://data/csv", "-o", "s.json")
    run("apply", "s3://data/csv", "-s", "s.json", "--cluster", "local", "-o", "s3://data/out")
    assert body(bucket, "out/day=1/train.csv").count(b"\n") == 801


@pytest.mark.parametrize("output", ["s3://data/scaled/", "s3://data/", "s3://data"])
def test_a_folder_is_no_name_for_an_object(bucket, mock, output):
    stats = normcli.fit(write("t.csv", "x\n1\n3\n"))
    for attempt in (lambda: normcli.norm("rank", "t.csv", output), lambda: stats.save(output)):
        with pytest.raises(normcli.UsageError, match="is a folder; add a file's name"):
            attempt()
    assert mock.count("PUT") == 0


@pytest.mark.parametrize("setting", [None, "when_supported", "when_required"])
@pytest.mark.parametrize("rows", [2, 9000])
def test_uploads_carry_a_checksum(bucket, mock, monkeypatch, setting, rows):
    if setting:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", setting)
    stats = normcli.fit(write("t.csv", "x,k\n" + f"2,{'k' * 999}\n" * rows))
    stats.apply("t.csv", "s3://data/o.csv")
    sums = {"x-amz-checksum-crc32" in one.headers for kind, one in mock.requests if kind == "PUT"}
    assert sums == {setting != "when_required"}
    assert pl.read_csv(body(bucket, "o.csv")).height == rows
