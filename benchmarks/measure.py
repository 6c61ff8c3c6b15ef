"""Running whole processes in turn, and measuring their time, memory and output."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

NORMCLI = shlex.quote(str(Path(sys.executable).with_name("normcli")))


@dataclass
class Result:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def script(name, *arguments):
    """The command that runs a script of this folder."""
    return shlex.join([sys.executable, str(Path(__file__).with_name(name)), *map(str, arguments)])


def once(command):
    """Run a shell command. The memory is the peak of its largest process."""
    # This process must stay small: a child's peak memory starts from its parent's.
    start = time.perf_counter()
    process = subprocess.Popen(["bash", "-o", "pipefail", "-c", command])
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    return Result(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def race(commands, repeats):
    """The median time and the peak memory of each command, by the name of the file it writes.

    The commands take turns, so that a change in the machine's pace hits all alike.
    """
    runs = {output: [] for output in commands}
    for _ in range(repeats):
        for output, command in commands.items():
            Path(output).unlink(missing_ok=True)
            os.sync()  # the last run's writing must not slow this one
            runs[output].append(once(command))
    return {
        output: Result(statistics.median(r.seconds for r in some), max(r.megabytes for r in some))
        for output, some in runs.items()
    }
