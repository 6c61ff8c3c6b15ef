"""Real worker processes, on loopback."""

import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin, WorkerPlugin, get_worker
from polars.testing import assert_frame_equal

import normcli
from normcli.jobs.cluster import client as cluster_client
from tests.helpers import close, positive_frame, run, write, zscore

# Dask leaves sockets and event loops to the garbage collector.
LEFTOVERS = "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings(*LEFTOVERS)]
METHODS = {
    "bell": "standard",
    "skewed": "robust",
    "counts": "log",
    "power": "yeo-johnson",
    "ranks": "quantile",
}


def start_cluster(workers, **more):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    return LocalCluster(n_workers=workers, threads_per_worker=1, **options, **more)


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as cluster:
        yield cluster


def make_files(extension, rows=60_000):
    for day in range(3):
        frame = (positive_frame(rows, day) + day).with_columns(
            power=pl.col("skewed"),
            ranks=pl.col("bell"),
            shop=pl.format("s{}", pl.int_range(rows) % 4 + day),
        )
        os.makedirs("in", exist_ok=True)
        if extension == "csv":
            frame.select(frame.columns[:: -1 if day else 1]).write_csv(f"in/{day}.csv")
        else:
            frame.write_parquet(f"in/{day}.parquet", row_group_size=9000)


def test_layout_flags_and_amounts_reach_the_workers(cluster):
    for day, cells in enumerate(["$1,200.00 ($300.00)", "$1,500 7-"]):
        rows = "".join(f" {n}  {cell}\n" for n, cell in enumerate(cells.split()))
        write(f"in/{day}.csv", f"n  cost\n-  USD\n{rows}Source: us\n")
    read = normcli.ReadOptions(separator="whitespace", skip_after_header=1, skip_footer=1)
    options = {"read": read, "cluster": cluster.scheduler_address}
    normcli.fit("in", columns="cost", **options).apply("in", "out", **options)
    close(pl.read_csv("out/*.csv")["cost"], zscore([1200, -300, 1500, -7]))


def assert_same_fit(remote, local):
    remote.save("remote.json")
    local.save("local.json")
    a, b = (json.loads(Path(name).read_text())["columns"] for name in ("remote.json", "local.json"))
    for name in ("skewed", "ranks"):
        assert a[name]["steps"] == b[name]["steps"]
        assert a[name].get("groups", {}).get("steps") == b[name].get("groups", {}).get("steps")
    assert remote.rows == local.rows
    close(remote.apply("in").drop("shop"), local.apply("in").drop("shop"))


@pytest.mark.parametrize(("extension", "by"), [("csv", ()), ("parquet", ()), ("parquet", "shop")])
def test_a_fit_equals_the_local_one(cluster, sizes, extension, by):
    sizes(shard_rows=25_000)
    make_files(extension)
    remote = normcli.fit("in", method=METHODS, by=by, cluster=cluster.scheduler_address)
    assert_same_fit(remote, normcli.fit("in", method=METHODS, by=by))


@pytest.mark.parametrize("by", [(), "shop"])
def test_gaps_outliers_shared_statistics_and_predictions(cluster, by):
    make_files("parquet")
    address, quiet = {"cluster": cluster.scheduler_address}, {"warn": len}
    options = {
        "method": {"power": "mad", "ranks": "robust"},
        "fill": "median",
        "indicator": True,
        "winsorize": {"ranks,counts": (2, 97)},
        "together": "bell,skewed",
        "target": "power",
        "squash": "soft-clip",
        "by": by,
    }
    remote = normcli.fit("in", **options, **address)
    remote.apply("in", "out", **address, **quiet)
    expected = normcli.fit("in", **options).apply("in", **quiet)
    close(pl.read_parquet("out").drop("shop"), expected.drop("shop"))
    remote.inverse("out", "back", as_={"power": "power"}, **address)
    close(pl.read_parquet("back")["power"], pl.read_parquet("in")["power"], 1e-9)


@pytest.mark.parametrize("by", [(), "shop"])
def test_weights(cluster, by):
    make_files("parquet")
    options = {"weights": "counts", "method": {"power": "mad", "skewed": "log"}, "by": by}
    remote = normcli.fit("in", **options, cluster=cluster.scheduler_address)
    expected = normcli.fit("in", **options).apply("in", warn=len)
    close(remote.apply("in", warn=len).drop("shop"), expected.drop("shop"))


def die_once(marker):
    """A plugin that kills the first worker that has run a task and starts on another."""

    class DieOnce(WorkerPlugin):  # local, so that it travels by value
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing" and "attempt" in key
            if self.started > 1 and not os.path.exists(marker):
                Path(marker).touch()
                os.kill(os.getpid(), signal.SIGKILL)

    return DieOnce()


@pytest.mark.parametrize("job", ["fit", "apply"])
def test_a_worker_that_is_killed_midway_changes_nothing(cluster, job):
    make_files("parquet")
    local, address = normcli.fit("in", method=METHODS), cluster.scheduler_address
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.register_plugin(die_once(os.path.abspath("died")), name="die")
        if job == "fit":
            assert_same_fit(normcli.fit("in", method=METHODS, cluster=address), local)
        else:
            local.apply("in", "out", cluster=address)
            assert_frame_equal(pl.read_parquet("out"), local.apply("in"), check_exact=True)
        client.unregister_worker_plugin("die")
    assert os.path.exists("died")


def test_a_folder_is_written_as_by_a_local_run(cluster):
    stats = normcli.fit(write("in/day=1/a.csv", "x,n\n1,5\n3,6\n"), columns="x")
    write("in/day=2/a.csv", "n,x\n7,5\n")
    write("in/day=3/a.csv", "x,n\noops,8\n")
    for folder, address in {"here/": None, "there": cluster.scheduler_address}.items():
        write(f"{folder}/_notes.txt", "")
        with pytest.raises(normcli.DataError, match=r"1 of 3 inputs failed: .*day=3/a.csv, line 2"):
            stats.apply("in", folder, to="parquet", cluster=address)
        assert sorted(os.listdir(folder)) == ["_notes.txt", "day=1", "day=2"]
        assert pl.read_parquet(f"{folder}/*/*.parquet").rows() == [(-1, 5), (1, 6), (3, 7)]


def test_a_worker_notices_a_changed_input():
    class Change(SchedulerPlugin):
        def add_client(self, *_, **__):
            write("a.csv", "x\n1\n")

    with start_cluster(1, processes=False, protocol="tcp") as cluster:
        cluster.scheduler.add_plugin(Change())
        with pytest.raises(normcli.DataError, match=r"a.csv: the file changed"):
            normcli.fit(write("a.csv", "x\n1\n3\n"), cluster=cluster.scheduler_address)


@pytest.mark.parametrize("change", ["# another\n", "raise ImportError"])
def test_workers_with_other_code_are_refused(change):
    shutil.copytree(Path(normcli.__file__).parent, "other/normcli")
    with open("other/normcli/__init__.py", "a") as file:
        file.write(change)
    with start_cluster(0) as cluster:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        worker += ["--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(worker, cwd="other") as process:
            try:
                with pytest.raises(normcli.DataError, match="the same normcli"):
                    normcli.fit(write("a.csv", "x\n1\n"), cluster=cluster.scheduler_address)
            finally:
                process.kill()


def test_a_script_without_a_main_guard():
    write("a.csv", "x\n1\n")
    script = write("job.py", "import normcli\nnormcli.fit('a.csv', cluster='local')\n")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert 'if __name__ == "__main__"' in done.stderr.splitlines()[-1]
    assert done.stderr.count("Traceback") == 1


def test_the_command_starts_its_own_workers_in_silence():
    write("in/a.csv", "x\n1\n")
    write("in/b.csv", "x\n3\n")
    assert run("fit", "in", "--cluster", "local", "-o", "s.json").stderr == ""
    assert run("apply", "in", "-s", "s.json", "--cluster", "local", "-o", "out").stderr == ""
    assert Path("out/b.csv").read_text() == "x\n1.0\n"
    assert "not stdin" in run("fit", "--cluster", "local", stdin="x\n1\n", code=2).stderr


def test_an_unreachable_scheduler():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = run("fit", write("t.csv", "x\n1\n"), "--cluster", address, code=1)
    assert f"no Dask scheduler answers at {address}" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("loss", "message"), [("workers", "has had no workers"), ("scheduler", "cluster was lost")]
)
def test_a_run_ends_when_its_cluster_does(sizes, loss, message):
    class Leave(SchedulerPlugin):
        def transition(self, key, start, finish, *_, **__):
            if finish == "memory" and "attempt" in key:
                begun.set()

    def leave():
        begun.wait()
        cluster.scale(0) if loss == "workers" else cluster.close()

    sizes(worker_wait_seconds=2 if loss == "workers" else 30)
    paths = [write(f"in/{n}.csv", "x\n1\n3\n") for n in range(500)]
    stats, begun = normcli.fit(paths[0]), threading.Event()
    with start_cluster(1, processes=False, protocol="tcp") as cluster:
        cluster.scheduler.add_plugin(Leave())
        (leaving := threading.Thread(target=leave, daemon=True)).start()
        with pytest.raises(normcli.DataError, match=message):
            stats.apply("in", "out", cluster=cluster.scheduler_address)
        leaving.join()
    assert all(name.endswith(".csv") for name in os.listdir("out"))


def test_an_adaptive_cluster_grows_from_nothing_and_new_workers_get_work():
    def name_after(seconds):
        time.sleep(seconds)
        return get_worker().name

    with start_cluster(0, processes=False, protocol="tcp") as cluster:
        cluster.adapt(minimum=0, maximum=4, interval="100ms", target_duration="1s", wait_count=99)
        with cluster_client.connect(cluster.scheduler_address) as workers:
            names = list(workers.map([partial(name_after, 0.2)] * 80))
    assert len(names) == 80 and len(set(names)) == 4


def test_a_local_cluster_has_a_worker_for_each_core_that_may_be_used():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with cluster_client.connect("local") as workers:
            assert workers.threads() == 1
    finally:
        os.sched_setaffinity(0, cores)


def test_the_findings_of_files_are_those_of_a_local_run(cluster):
    train = pl.DataFrame({"x": [n / 100 for n in range(200)], "k": "a"})
    stats = normcli.fit(train, method="minmax", clip=True, by="k")
    for day in range(2):
        write(f"in/{day}.csv", "x,k\noops,a\ninf,a\n0.5,new\n" + "2.5,a\n1.5,a\n" * 40)
    local, remote, paths = [], [], os.path.abspath("in")
    options = {"read": normcli.ReadOptions(on_invalid="missing"), "unseen": "global"}
    stats.apply(paths, "here/", warn=local.extend, **options)
    options["cluster"] = cluster.scheduler_address
    stats.apply(paths, "out", warn=remote.extend, **options)
    assert [one.code for one in remote] == ["invalid", "infinite", "unseen", "beyond-range"] * 2
    assert remote == local and all("1.csv" in one.message for one in remote[4:])
    stats.apply(paths, "out", warn=(rest := []).extend, ignore=["unseen", "x=invalid"], **options)
    assert rest == local[1::2]


@pytest.mark.parametrize(
    ("code", "rows"),
    [("sentinel", "a,1.5\nb,-999\nc,2.5\n"), ("totals", "a,1.5\nb,2.25\nc,4.5\nTotal,8.25\n")],
)
def test_a_stop_in_one_part_stops_the_run_unless_it_is_ignored(cluster, code, rows):
    stats = normcli.fit(write("in/a.csv", "k,x\n" + "a,1.5\nb,3.25\nc,2\n" * 9))
    address = {"cluster": cluster.scheduler_address}
    stats.apply("in", "out", **address)
    earlier = sorted(os.listdir("out"))
    write("in/b.csv", f"k,x\n{rows}")
    for job in (partial(normcli.fit, "in"), partial(stats.apply, "in", "out")):
        with pytest.raises(normcli.DataError, match=f"{code} .*ignore='{code}'"):
            job(**address)
    assert sorted(os.listdir("out")) == earlier
    close(
        normcli.fit("in", ignore=code, **address).summary()["center"],
        [pl.read_csv("in/*.csv")["x"].mean()],
    )
    stats.apply("in", "out", ignore=code, warn=len, **address)
    assert_frame_equal(pl.read_csv("out/*.csv"), stats.apply("in", ignore=code, warn=len))


def test_parquet_parts_of_csv_files_have_one_schema(cluster):
    stats = normcli.fit(write("t.csv", "x,note,y\n1.5,a,1.5\n3.5,b,2.5\n"), columns="x")
    write("in/a.csv", "x,note,y\n1.5,,1\n")
    write("in/b.csv", "x,note,y\n3.5,7,2.5\n")
    stats.apply("in", "out", to="parquet", cluster=cluster.scheduler_address)
    assert pl.read_parquet("out").rows() == [(-1, None, 1), (1, "7", 2.5)]
