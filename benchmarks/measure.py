"""Running whole processes in turn, and checking that they agree."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
NORMCLI = shlex.quote(str(Path(sys.executable).with_name("normcli")))
PYTHON = shlex.quote(sys.executable)


@dataclass
class Result:
    seconds: float
    megabytes: float


def peer(job, *arguments):
    return " ".join([PYTHON, shlex.quote(str(HERE / "peers.py")), job, *arguments])


def data(rows, form, columns=16, groups=10_000):
    """The name of a generated file in the working folder. It is made once."""
    name = f"{rows}-{columns}-{groups}.{form}"
    if not os.path.exists(name):
        subprocess.run(
            [sys.executable, HERE / "data.py", name, *map(str, (rows, columns, groups))], check=True
        )
    return name


def once(command):
    # This process stays small: a child's peak memory starts from its parent's.
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(command, shell=True)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = status
    if status:
        raise SystemExit(f"failed: {command}")
    return Result(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def race(commands, repeats):
    """Median time and peak memory of each command. They take turns, so drift hits all alike.

    A command's output is `<key>.out.<format>`; it is removed before each run.
    """
    runs = {key: [] for key in commands}
    for _ in range(repeats):
        for key, command in commands.items():
            for path in Path().glob(f"{key}.out.*"):
                path.unlink()
            runs[key].append(once(command))
    return {
        key: Result(
            statistics.median(r.seconds for r in results), max(r.megabytes for r in results)
        )
        for key, results in runs.items()
    }


def pairs_of(path):
    """A normcli stats file as the peers write theirs: {column: [centre, scale]}."""
    pairs = {}
    for name, column in json.loads(Path(path).read_text())["columns"].items():
        step = column.get("groups", column)["steps"][0]
        pairs[name] = [step["lambda"]] * 2 if "lambda" in step else [step["center"], step["scale"]]
    return pairs


def agree(*arguments):
    subprocess.run([sys.executable, HERE / "agree.py", *arguments], check=True)
