"""Measure normcli against its peers, and print the tables of docs/performance.md."""

import argparse
import compileall
import os
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

from jobs import ROWS, TABLES, memory_commands
from measure import once, race, script

SCRIPTS = ["in_memory", "one_row"]  # these time calls within one process


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *cells):
    print(f"\n## {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def compare(job, repeats):
    """Run a job and its peers, check that their results agree, and print a row for each peer."""
    commands = [job.ours, *job.peers.values()]
    outputs = [f"out{number}.{job.writes}" for number in range(len(commands))]
    results = race(
        {output: command.replace("OUT", output) for output, command in zip(outputs, commands)},
        repeats * job.more_runs,
    )
    if job.tolerance:
        once(script("results.py", "agree", job.tolerance, *outputs))
    ours = results[outputs[0]]
    for name, output in zip(job.peers, outputs[1:]):
        theirs, size = results[output], os.path.getsize(outputs[0]) / os.path.getsize(output)
        ratios = f"{ours.seconds / theirs.seconds:.3g}", f"{size:.3f}" * (job.writes == "parquet")
        row(job.name, ours, name, theirs, *ratios)
    for output in outputs:
        os.remove(output)


def memory(scale):
    small, large = round(ROWS / 5 * scale), round(ROWS * scale)
    heading("Memory", "Command", f"{small:,} rows", f"{large:,} rows", "Ratio")
    for (name, few), many in zip(memory_commands(small).items(), memory_commands(large).values()):
        low, high = once(few).megabytes, once(many).megabytes
        row(name, f"{low:.0f} MB", f"{high:.0f} MB", f"{high / low:.2f}")


def main():
    names = [part.__name__ for parts in TABLES.values() for part in parts] + ["memory", *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    parser.add_argument("--quick", action="store_true", help="--scale 0.1 --repeats 1")
    parser.add_argument("--scale", type=float, help="the share of the full sizes; default: 1")
    parser.add_argument("--repeats", type=int, help="the runs behind each median; default: 3")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path(tempfile.gettempdir(), "normcli-benchmarks"),
        help="where the generated data is kept",
    )
    options = parser.parse_args()
    scale = options.scale or (0.1 if options.quick else 1)
    repeats = options.repeats or (1 if options.quick else 3)
    compileall.compile_dir(find_spec("normcli").submodule_search_locations[0], quiet=1)
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory(dir=options.folder) as working, chdir(working):
        for title, parts in TABLES.items():
            if chosen := [part for part in parts if part.__name__ in options.only]:
                heading(title, "Job", "normcli", "Peer", "The peer's", "Time ratio", "Size ratio")
            for part in chosen:
                for job in part(scale):
                    compare(job, repeats)
        if "memory" in options.only:
            memory(scale)
        for name in filter(options.only.__contains__, SCRIPTS):
            sys.stdout.flush()
            once(script(f"{name}.py"))


if __name__ == "__main__":
    main()
