"""Unattended runs, through the real process."""

import contextlib
import fcntl
import os
import resource
import select
import signal
import stat
import subprocess
import sys
import termios
import time
from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import NORMCLI, on_terminal, run, write

HEAD, ROWS = "k,x\n", "a,1\nb,3\n"
SCALED = "k,x\na,-1.0\nb,1.0\n"
APPLY = ["apply", "-s", "s.json"]


@pytest.fixture(autouse=True)
def _files(_in_empty_folder):
    normcli.fit(write("t.csv", HEAD + ROWS)).save("s.json")
    write("out/result", "earlier")


def assert_untouched():
    assert os.listdir("out") == ["result"]
    assert Path("out/result").read_text() == "earlier"


def start(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([NORMCLI, *arguments], bufsize=0, **pipes | options)


def shell(line):
    environment = {**os.environ, "PATH": f"{Path(NORMCLI).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", line], capture_output=True, text=True, env=environment, timeout=120
    )
    assert done.stderr == ""
    return done.stdout


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("command", [["fit"], APPLY, [*APPLY, "--to", "parquet"]], ids=" ".join)
def test_bad_data_late_in_the_input(command):
    done = run(*command, "-o", "out/result", stdin=HEAD + ROWS * 1_500_000 + "c,oops\n", code=1)
    assert "line 3000002" in done.stderr
    assert_untouched()


@pytest.mark.parametrize(
    "command", [["fit"], ["fit", "-m", "robust"], APPLY, [*APPLY, "--to", "parquet"]], ids=" ".join
)
def test_a_full_disk(command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    done = run(*command, "-o", "out/result", stdin=HEAD + ROWS * 500, code=1, preexec_fn=limit)
    assert "File too large" in done.stderr and done.stderr.count("\n") == 1
    assert_untouched()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_device():
    assert "/dev/full: No space left" in run(*APPLY, "t.csv", "-o", "/dev/full", code=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", [["fit", "-m", "robust"], APPLY], ids=" ".join)
def test_a_signal_while_the_input_is_open(command, number, monkeypatch):
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    with start(*command, "-o", "out/result") as process:
        process.stdin.write((HEAD + ROWS * 500_000).encode())
        wait_until(
            lambda: command != APPLY or sum(p.stat().st_size for p in Path("out").iterdir()) > 99
        )
        process.send_signal(number)
        assert process.wait(30) == -number
        assert process.stderr.read() == b""
    assert Path("out/result").read_text() == "earlier"
    assert os.listdir("tmp") == []
    if number != signal.SIGKILL:
        assert_untouched()


@pytest.mark.slow
def test_a_signal_ends_a_local_cluster_in_silence():
    write("in/a.csv", HEAD + ROWS * 500_000)
    with start(*APPLY, "in", "--cluster", "local", "-o", "parts") as process:
        wait_until(lambda: any(Path().glob("parts/.*")))
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
        assert process.stderr.read() == b""  # it ends when the last worker has gone
    assert os.listdir("parts") == []


@pytest.mark.parametrize("name", ["o.XLSX", "o.csv.bz2", "o.json"])
def test_an_output_is_not_named_as_another_format(name):
    assert "pass --to" in run(*APPLY, "t.csv", "-o", name, code=2).stderr
    assert not os.path.exists(name)
    run(*APPLY, "t.csv", "-o", name, "--to", "csv")
    assert Path(name).read_text() == SCALED


def test_compression_does_not_hide_another_format():
    assert "pass --to" in run(*APPLY, "t.csv", "-o", "o.json.gz", code=2).stderr
    assert not os.path.exists("o.json.gz")


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_closed_stdout(output):
    done = run(*APPLY, "t.csv", "-o", output, code=1, preexec_fn=lambda: os.close(1))
    assert "stdout is closed" in done.stderr


def test_a_job_that_needs_no_standard_stream_runs_without_them():
    run(*APPLY, "t.csv", "-o", "out/result", preexec_fn=lambda: os.closerange(0, 3))
    assert Path("out/result").read_text() == SCALED


def test_a_non_blocking_stdout():
    write("big.csv", HEAD + ROWS * 100_000)
    with start(*APPLY, "big.csv", preexec_fn=lambda: os.set_blocking(1, False)) as process:
        received = b"".join(iter(lambda: process.stdout.read(64), b""))
    assert process.returncode == 0
    assert received.decode() == HEAD + SCALED[4:] * 100_000


@pytest.mark.parametrize("command", [APPLY, ["norm", "batch", "-q", "--eps", "0"]], ids=" ".join)
def test_a_non_blocking_stdin(command):
    with start(*command, preexec_fn=lambda: os.set_blocking(0, False)) as process:
        process.stdin.write(HEAD.encode())
        for _ in range(20):  # each piece is sent only when the pipe has run dry
            wait_until(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))))
            process.stdin.write(ROWS.encode())
        assert process.communicate()[0].decode() == HEAD + SCALED[4:] * 20
    assert process.returncode == 0


def test_the_folder_is_synced_after_the_rename(monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, os.path.exists("out/o")))
    )
    normcli.load("s.json").apply("t.csv", "out/o")
    assert synced == [(os.stat("out/o").st_ino, False), (os.stat("out").st_ino, True)]


def test_a_system_without_fcntl():
    script = "import sys; sys.modules['fcntl'] = None; from normcli.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *APPLY], input=HEAD + ROWS, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (SCALED, "")


def test_two_runs_on_one_output_leave_one_whole_result():
    with start(*APPLY, "-o", "out/result") as slow:
        slow.stdin.write((HEAD + ROWS * 100).encode())
        wait_until(lambda: len(os.listdir("out")) == 2)
        run(*APPLY, "t.csv", "-o", "out/result")
        assert Path("out/result").read_text() == SCALED
    assert slow.returncode == 0
    assert Path("out/result").read_text() == HEAD + SCALED[4:] * 100
    assert os.listdir("out") == ["result"]


@pytest.mark.parametrize(
    "command",
    [APPLY, ["norm", "unit", "-q"], ["norm", "batch", "--batch-size", "10"]],
    ids=" ".join,
)
def test_rows_come_out_before_the_input_ends(command):
    with start(*command) as process:
        sent, received = 0, 0
        for text in (HEAD + "a,1.5\nb,3\n" * 30, ROWS * 5):
            process.stdin.write(text.encode())
            sent += text.count("\n")
            while received < sent:
                assert select.select([process.stdout], [], [], 60)[0]
                received += process.stdout.read(65536).count(b"\n")
        assert received == sent
        process.stdin.close()
        assert process.stdout.read() == b""
    assert process.returncode == 0


def test_output_onto_the_input():
    run(*APPLY, "t.csv", "-o", "t.csv")
    assert Path("t.csv").read_text() == SCALED
    assert "training data" in run("fit", "t.csv", "-o", "./t.csv", code=2).stderr
    assert "stats file" in run(*APPLY, "t.csv", "-o", "s.json", code=2).stderr
    assert shell("normcli apply -s s.json t.csv >> t.csv 2>/dev/null; echo $?") == "2\n"
    assert Path("t.csv").read_text() == SCALED


def test_replacing_keeps_permissions_and_follows_a_link():
    os.chmod("out/result", 0o640)
    os.symlink("out/result", "link")
    run(*APPLY, "t.csv", "-o", "link")
    assert os.path.islink("link") and Path("out/result").read_text() == SCALED
    assert stat.S_IMODE(os.stat("link").st_mode) == 0o640


def test_devices_and_fifos_are_written_to():
    run(*APPLY, "t.csv", "-o", os.devnull)
    assert stat.S_ISCHR(os.stat(os.devnull).st_mode)
    assert (
        shell("mkfifo f; cat f & normcli apply -s <(cat s.json) <(gzip < t.csv) -o f; wait")
        == SCALED
    )
    assert stat.S_ISFIFO(os.stat("f").st_mode)


def test_head_and_append():
    write("big.csv", HEAD + ROWS * 300_000)
    assert shell("normcli apply -s s.json big.csv | head -1; echo ${PIPESTATUS[0]}") == "k,x\n141\n"
    shell(
        "normcli apply -s s.json t.csv >> log; normcli apply -s s.json t.csv -o /dev/stdout >> log"
    )
    assert Path("log").read_text() == SCALED * 2


def test_a_failure_does_not_wait_for_the_rest_of_a_pipe():
    with start(*APPLY) as process:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write((HEAD + ROWS * 50 + "c,oops\n").encode())
        assert process.wait(60) == 1


def test_parquet_is_not_dumped_on_a_terminal():
    pl.read_csv("t.csv").write_parquet("t.parquet")
    assert on_terminal(*APPLY, "t.parquet", "-o", "-") == (0, SCALED)
    code, shown = on_terminal(*APPLY, "t.parquet", "--to", "parquet", "-o", "-")
    assert code == 2 and "-o FILE" in shown


@pytest.mark.parametrize(
    "environment",
    [{}, {"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
    ids=str,
)
def test_a_bare_environment(environment):
    text = "größe,€\n1,é\n3,ü\n"
    assert run("fit", "-o", "s.json", stdin=text, env=environment).stderr == ""
    assert run(*APPLY, stdin=text, env=environment).stdout.decode() == "größe,€\n-1.0,é\n1.0,ü\n"
    assert b"standard" in run("show", "s.json", env=environment).stdout
