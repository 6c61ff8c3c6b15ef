"""Runs the command in a fork of a process that has done its imports.

Imports are most of a short run. The fork calls the real entry point, on real pipes.
"""

import atexit
import gc
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

TIMEOUT = 120
PRELOADED = [
    "pyarrow.compute",
    "normcli.api.records",
    "normcli.tables.formats.csv.hints",
    "normcli.tables.formats.csv.reader",
    "normcli.tables.formats.csv.writer",
    "normcli.tables.formats.parquet.writer",
    "normcli.jobs.norms.rolling.resuming",
    "normcli.jobs.reports.terminal",
    "pydantic.networks",
]


def run_forked(command, stdin):
    """Like `subprocess.run` with captured output. Only one thread may call it."""
    server = _current_server()
    (its_in, our_in), (our_out, its_out), (our_err, its_err) = os.pipe(), os.pipe(), os.pipe()
    socket.send_fds(server.socket, [b"!"], [its_in, its_out, its_err])
    for descriptor in (its_in, its_out, its_err):
        os.close(descriptor)
    server.socket.sendall(json.dumps([command, os.getcwd()]).encode() + b"\n")
    try:
        with ThreadPoolExecutor() as pool:
            pool.submit(_write, our_in, stdin)
            stdout, stderr = pool.map(_read, [our_out, our_err])
        code = int(server.replies.readline())
    except BaseException:
        server.environment = None  # retire it: its next reply would be for this command
        raise
    return subprocess.CompletedProcess(command, code, stdout, stderr)


def _write(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _read(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


class _Server:
    def __init__(self, environment):
        self.environment = environment
        self.socket, its_socket = socket.socketpair()
        self.replies = self.socket.makefile("rb")
        # The command sets these before its imports, which here come first.
        tuning = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
        with its_socket:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(its_socket.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[its_socket.fileno()],
                env=tuning | environment,
            )

    def close(self):
        self.replies.close()
        self.socket.close()
        self.process.communicate()


_running = []


def _current_server():
    """A server that began in the present environment, since libraries read that as they load."""
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    if not _running or _running[0].environment != environment:
        _stop_server()
        _running.append(_Server(environment))
    return _running[0]


@atexit.register
def _stop_server():
    if _running:
        _running.pop().close()


def _serve(client):
    """Answer each request with its exit code. This returns only in a fork, set up to run it."""
    while descriptors := socket.recv_fds(client, 1, 3)[1]:
        with client.makefile("rb") as request:
            command, folder = json.loads(request.readline())
        if (child := os.fork()) == 0:
            client.close()
            for standard, descriptor in enumerate(descriptors):
                os.dup2(descriptor, standard)
                os.close(descriptor)
            os.chdir(folder)
            sys.argv = command
            signal.alarm(TIMEOUT)
            return
        for descriptor in descriptors:
            os.close(descriptor)
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    import normcli
    from normcli.cli.main import main
    from normcli.scaling.stats.model import Column, StatsFile, Summary

    for name in PRELOADED:
        import_module(name)
    for name in normcli.__all__:
        getattr(normcli, name)
    for model in (Column, StatsFile, Summary):
        model.model_rebuild()
    gc.freeze()  # a collection in a fork would copy every page
    _serve(socket.socket(fileno=int(sys.argv[1])))
    main()
