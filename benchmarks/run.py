"""Time normcli against its peers, and print the tables of docs/performance.md."""

import argparse
import compileall
import json
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from measure import NORMCLI, PYTHON, agree, data, once, pairs_of, peer, race

FORMATS = ("csv", "parquet")


def fit(source, options="", output="ours.json"):
    return f"{NORMCLI} fit {source} -x id -q -o {output} {options}"


def apply(source, form, key="ours"):
    return f"{NORMCLI} apply {source} -s ours.json -o {key}.out.{form}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *cells):
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def compare(job, ours, peers, repeats, tolerance=1e-9):
    """`peers` maps a name to a command, in which {out} stands for its output's name."""
    keys = {name: f"peer{n}" for n, name in enumerate(peers)}
    results = race(
        {"ours": ours} | {keys[n]: c.replace("{out}", keys[n]) for n, c in peers.items()}, repeats
    )
    written = [str(path) for path in sorted(Path().glob("*.out.*"))]
    fitted = [f"{keys[n]}.json" for n, command in peers.items() if "{out}.json" in command]
    if len(written) > 1 or fitted:
        agree(str(tolerance), *(written or ["ours.json", *fitted]))
    for path in written:
        os.remove(path)
    mine = results["ours"]
    for name, key in keys.items():
        theirs = results[key]
        figures = [f"{r.seconds:.2f} s, {r.megabytes:.0f} MB" for r in (mine, theirs)]
        row(job, figures[0], name, figures[1], f"{mine.seconds / theirs.seconds:.2f}")


def speed(small, large, repeats, slow):
    heading("Speed", "Job", "normcli", "Peer", "Its time, memory", "normcli / peer")
    for form in FORMATS:
        source, size = data(large, form), f"{large:,} rows, {form}"
        floors = {
            "bare read": peer("bare_read", source, "-"),
            "Polars read": peer("polars_read", source, "-"),
        }
        standard = {"Polars": peer("polars_standard", source, "{out}.json")}
        compare(f"`fit`, {size}", fit(source), standard | floors, repeats)
        robust = {
            name: peer(f"{name.lower()}_robust", source, "{out}.json")
            for name in ("Polars", "DuckDB")
        }
        compare(f"`fit -m robust`, {size}", fit(source, "-m robust"), robust, repeats)
        Path("pairs.json").write_text(json.dumps(pairs_of("ours.json")))
        output = "{out}.out." + form
        scalers = {
            name: peer(f"{name.lower()}_apply", source, "pairs.json", output)
            for name in ("Polars", "DuckDB")
        }
        piped = f"cat {source} | {NORMCLI} apply -s ours.json -o {output}"
        compare(
            f"`apply`, {size}",
            apply(source, form),
            scalers | {"normcli from a pipe": piped},
            repeats,
        )
        groups = {"pandas groupby": peer("pandas_groups", source, "{out}.json")}
        compare(f"`fit --by`, 10,000 groups, {size}", fit(source, "--by shop"), groups, slow)
    source, size = data(small, "csv"), f"{small:,} rows"
    both = {"pandas, scikit-learn": peer("sklearn_fit_apply", source, "-", "{out}.out.csv")}
    compare(
        f"`fit` and `apply`, {size}, csv", f"{fit(source)} && {apply(source, 'csv')}", both, slow
    )
    source = data(small, "parquet")
    power = {"PowerTransformer": peer("sklearn_power", source, "{out}.json")}
    # normcli's power comes from a sample, so the two agree only to sampling error.
    compare(
        f"`fit -m yeo-johnson`, {size}, parquet", fit(source, "-m yeo-johnson"), power, slow, 0.05
    )
    # Between tied knots the two maps differ by design, so the columns of counts pass through.
    once(fit(source, "-m quantile-normal -x 'counts*'"))
    ranks = {
        "QuantileTransformer": peer(
            "sklearn_quantile_apply", source, "ours.json", "{out}.out.parquet"
        )
    }
    compare(
        f"`apply` of quantile-normal, {size}, parquet",
        apply(source, "parquet"),
        ranks,
        repeats,
        1e-6,
    )
    source = data(1000, "csv")
    imports = {
        "importing pandas, scikit-learn": f"{PYTHON} -c 'import pandas, sklearn.preprocessing'"
    }
    compare("`fit`, 1,000 rows", fit(source), imports, repeats)
    compare("`apply`, 1,000 rows", apply(source, "csv"), imports, repeats)


def memory(small, large, *_):
    heading("Memory", "Command", f"{small:,} rows", f"{large:,} rows", "Ratio")
    piped = f"cat {{csv}} | {NORMCLI}"
    commands = {
        "`fit -m robust`, csv pipe": f"{piped} fit -x id -m robust -q -o ours.json",
        "`apply`, csv pipe": f"{piped} apply -s ours.json -o /dev/null",
        "`fit -m robust`, parquet": fit("{parquet}", "-m robust"),
        "`apply`, parquet": f"{NORMCLI} apply {{parquet}} -s ours.json -o /dev/null",
        "`apply`, parquet, into a slow pipe": (
            f"{NORMCLI} apply {{parquet}} -s ours.json | gzip -1 >/dev/null"
        ),
        "`check`, parquet": f"{NORMCLI} check {{parquet}} -s ours.json",
        "`fit -m yeo-johnson`, parquet": fit("{parquet}", "-m yeo-johnson"),
        "`fit -m robust --by`, parquet": fit("{parquet}", "-m robust --by shop"),
        "`norm layer`, parquet": f"{NORMCLI} norm layer {{parquet}} -x id -q -o /dev/null",
    }
    for name, command in commands.items():
        files = [{form: data(rows, form) for form in FORMATS} for rows in (small, large)]
        low, high = (once(command.format(**names)).megabytes for names in files)
        row(name, f"{low:.0f} MB", f"{high:.0f} MB", f"{high / low:.2f}")


def growth(small, *_):
    heading(
        "Ten times the columns or groups", "Job", "Before", "After", "Time ratio", "Memory ratio"
    )
    rows = small // 200
    wide = {form: [data(rows, form, columns, 10) for columns in (500, 5000)] for form in FORMATS}
    jobs = {
        f"500 to 5,000 columns of {rows:,} rows, {form}": (wide[form], form, "") for form in FORMATS
    }
    grouped = [data(small, "parquet", 16, groups) for groups in (1000, 10_000)]
    jobs[f"1,000 to 10,000 groups in {small:,} rows"] = (grouped, "parquet", "--by shop")
    for name, (sources, form, options) in jobs.items():
        runs = [
            race({"fit": fit(s, f"-m robust {options}"), "apply": apply(s, form, "apply")}, 1)
            for s in sources
        ]
        for verb in ("fit", "apply"):
            a, b = (run[verb] for run in runs)
            figures = [f"{r.seconds:.1f} s, {r.megabytes:.0f} MB" for r in (a, b)]
            row(
                f"`{verb}`, {name}",
                *figures,
                f"{b.seconds / a.seconds:.1f}",
                f"{b.megabytes / a.megabytes:.1f}",
            )
        os.remove(f"apply.out.{form}")


def main():
    parts = {part.__name__: part for part in (speed, memory, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rows", type=int, default=20_000_000, help="the small size is a tenth")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--slow-repeats", type=int, default=3, help="for the jobs that take longest"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()) / "normcli-benchmarks"
    )
    options = parser.parse_args()
    compileall.compile_dir(find_spec("normcli").submodule_search_locations[0], quiet=1)
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    for path in Path().glob("*.out.*"):
        path.unlink()
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    for name in options.only or parts:
        parts[name](options.rows // 10, options.rows, options.repeats, options.slow_repeats)


if __name__ == "__main__":
    main()
