"""What is measured. Each function takes a scale, where 1 is full size, and yields its jobs.

In a command, OUT stands for the file that it writes.
"""

import os
from dataclasses import dataclass, replace

from measure import NORMCLI, once, script

ROWS = 10_000_000
FORMATS = ("csv", "parquet")
SKLEARN = "pandas, scikit-learn"


@dataclass
class Job:
    name: str
    writes: str  # the extension of OUT
    ours: str
    peers: dict[str, str]
    tolerance: float | None = 1e-9  # None where the peer is another method
    more_runs: int = 1  # a factor, for jobs so short that noise would swamp them


def data(form, *sizes):
    """The path of a generated input. It is made once, and kept above the working folder."""
    path = f"../{'-'.join(map(str, sizes))}.{form}"
    if not os.path.exists(path):
        once(script("data.py", path))
    return path


def long_table(form, rows, groups=10_000):
    return data(form, rows, 16, groups)


def peer(function, *arguments):
    return script("peers.py", function, *arguments)


def fit(source, options="", output="OUT"):
    return f"{NORMCLI} fit {source} -x id -q -o {output} {options}"


def apply(source, output="OUT"):
    return f"{NORMCLI} apply {source} -s stats.json -q -o {output}"


def compare(source, output):
    return f"{NORMCLI} compare {source} -x id --target normal0 -q -o {output} > /dev/null"


def prepare_to_apply(source):
    """Write stats.json for normcli, and the same numbers as pairs.json for its peers."""
    once(fit(source, output="stats.json"))
    once(script("results.py", "convert", "stats.json", "pairs.json"))


def fit_job(what, source, name="Polars", function="polars_standard", **more):
    return Job(f"`fit`, {what}", "json", fit(source), {name: peer(function, source, "OUT")}, **more)


def apply_job(what, source, name="Polars", function="polars_apply", **more):
    prepare_to_apply(source)
    peers = {name: peer(function, source, "pairs.json", "OUT")}
    return Job(f"`apply`, {what}", source.rpartition(".")[2], apply(source), peers, **more)


def standard(scale):
    rows = round(ROWS * scale)
    for form in FORMATS:
        yield fit_job(f"{rows:,} rows, {form}", long_table(form, rows))


def robust(scale):
    rows = round(ROWS * scale)
    for form in FORMATS:
        source = long_table(form, rows)
        peers = {"Polars": peer("polars_robust", source, "OUT")}
        yield Job(
            f"`fit -m robust`, {rows:,} rows, {form}", "json", fit(source, "-m robust"), peers
        )


def outliers(scale):
    rows = round(ROWS * scale)
    source = long_table("parquet", rows)
    for options in ("-m mad", "--winsorize 1,99"):
        name, peers = (
            f"`fit {options}`, {rows:,} rows, parquet",
            {"`-m robust`": fit(source, "-m robust")},
        )
        yield Job(name, "json", fit(source, options), peers, None)


def groups(scale):
    rows = round(ROWS * scale)
    count = min(10_000, rows // 100)
    source = long_table("parquet", rows, count)
    name = f"`fit --by`, {count:,} groups, {rows:,} rows, parquet"
    peers = {"Polars": peer("polars_groups", source, "OUT")}
    yield Job(name, "json", fit(source, "--by shop"), peers)


def applying(scale):
    rows = round(ROWS * scale)
    for form in FORMATS:
        yield apply_job(f"{rows:,} rows, {form}", long_table(form, rows))


def pandas(scale):
    rows = round(ROWS / 5 * scale)
    source = long_table("csv", rows)
    both = f"{fit(source, output='stats.json')} && {apply(source)}"
    peers = {SKLEARN: peer("sklearn_fit_apply", source, "OUT")}
    yield Job(f"`fit` and `apply`, {rows:,} rows, csv", "csv", both, peers)


def duckdb(scale):
    rows = round(ROWS / 5 * scale)
    source, what = long_table("parquet", rows), f"{rows:,} rows, parquet"
    peers = {"DuckDB": peer("duckdb_robust", source, "OUT")}
    yield Job(f"`fit -m robust`, {what}", "json", fit(source, "-m robust"), peers)
    yield apply_job(what, source, "DuckDB", "duckdb_apply")


def reshaping(scale):
    rows = round(ROWS / 20 * scale)
    source, what = long_table("parquet", rows), f"{rows:,} rows, parquet"
    peers = {SKLEARN: peer("sklearn_power", source, "OUT")}
    # normcli's power comes from a sample, so the two agree only to sampling error.
    yield Job(f"`fit -m yeo-johnson`, {what}", "json", fit(source, "-m yeo-johnson"), peers, 0.05)
    # Between tied knots the two maps differ by design, so the columns of counts pass through.
    once(fit(source, "-m quantile-normal -x 'counts*'", "stats.json"))
    peers = {SKLEARN: peer("sklearn_quantile_apply", source, "stats.json", "OUT")}
    yield Job(f"`apply` of quantile-normal, {what}", "parquet", apply(source), peers, 1e-6)


def advice(scale):
    rows = round(ROWS / 5 * scale)
    for form in FORMATS:
        source, target = long_table(form, rows), "--target normal0"
        peers, what = {"a plain `fit`": fit(source, target)}, f"{rows:,} rows, {form}"
        yield Job(f"`fit -m auto`, {what}", "json", fit(source, f"{target} -m auto"), peers, None)
        yield Job(f"`compare`, {what}", "json", compare(source, "OUT"), peers, None)


def rolling(scale):
    rows = round(ROWS / 2 * scale)
    source = long_table("parquet", rows, count := round(1000 * scale))
    what, ours = f"{count:,} groups, {rows:,} rows, parquet", f"{source} -x id --by shop -q -o OUT"
    for window in (20, 10_000):
        command = f"{NORMCLI} norm rolling {ours} --window {window}"
        peers = {"Polars": peer("polars_rolling", source, window, "OUT")}
        yield Job(f"`norm rolling --window {window}`, {what}", "parquet", command, peers)


def rank(scale):
    rows = round(ROWS / 5 * scale)
    source = long_table("parquet", rows, count := round(1000 * scale))
    name = f"`norm rank --by`, {count:,} groups, {rows:,} rows, parquet"
    ours = f"{NORMCLI} norm rank {source} -x id --by shop -q -o OUT"
    yield Job(name, "parquet", ours, {"Polars": peer("polars_rank", source, "OUT")})


def chosen_rows(scale):
    rows = round(ROWS * scale)
    source = long_table("parquet", rows)
    for options in (
        f"--where 'id < {rows * 4 // 5}'",
        "--where 'shop != shop1'",
        "--weights counts0",
    ):
        name = f"`fit {options}`, {rows:,} rows, parquet"
        yield Job(name, "json", fit(source, options), {"a plain `fit`": fit(source)}, None)


def skewed(scale):
    columns = round(20_000 * scale)
    source, what = (
        data("csv", "skewed", 200, columns),
        f"200 rows x {columns:,} skewed columns, csv",
    )
    yield fit_job(what, source, SKLEARN, "sklearn_fit")
    yield apply_job(what, source, SKLEARN, "sklearn_apply")


def wide(scale):
    columns = round(5000 * scale)
    for form in FORMATS:
        source, what = data(form, 10_000, columns, 10), f"10,000 rows x {columns:,} columns, {form}"
        yield fit_job(what, source, SKLEARN, "sklearn_fit")
        yield apply_job(what, source)


def embeddings(scale):
    rows = round(150_000 * scale)
    source = data("parquet", "embeddings", rows, 768)
    ours = f"{NORMCLI} norm unit {source} -c vector -q -o OUT"
    peers = {"Polars": peer("polars_unit", source, "OUT")}
    yield Job(f"`norm unit`, {rows:,} embeddings of 768 floats", "parquet", ours, peers, 1e-5)
    plain, what = data("parquet", "positions", rows, 768), f"{rows:,} lists of 768 floats"
    peers = {"normcli on plain columns": fit(plain)}
    yield Job(f"`fit`, {what}", "json", fit(source, "-c vector"), peers)
    once(fit(source, "-c vector", "stats.json"))
    peers = {"normcli on plain columns": apply(plain)}
    yield Job(f"`apply`, {what}", "parquet", apply(source), peers, None)


def text(scale):
    rows = round(20_000 * scale)
    yield apply_job(f"{rows:,} rows with 48 KB of text", data("parquet", "text", rows, 48_000))


def pipe(scale):
    rows = round(ROWS / 5 * scale)
    source = long_table("parquet", rows)
    prepare_to_apply(source)
    ours, theirs = (
        f"POLARS_MAX_THREADS=16 {command} | {peer('slow_reader', 'OUT')}"
        for command in (apply(source, "-"), peer("polars_apply", source, "pairs.json", "-"))
    )
    name = f"`apply`, {rows:,} rows, parquet, 16 threads, into a pipe of 50 MB/s"
    yield Job(name, "parquet", ours, {"Polars": theirs})


def files(scale):
    count = round(5000 * scale)
    source, what = data("csv", "files", count, 20), f"{count:,} files of 20 rows, csv"
    yield fit_job(what, source)
    yield apply_job(what, source)


def shards(scale):
    count = round(3000 * scale)
    source, what = data("parquet", "files", count, 200), f"{count:,} files of 200 rows, parquet"
    yield fit_job(what, source)
    yield apply_job(what, source)


def spellings(scale):
    rows = round(ROWS / 2 * scale)
    for style, what in {"commas": "decimal commas", "quoted": "every field quoted"}.items():
        yield fit_job(f"{rows:,} rows, csv, {what}", data("csv", style, rows, 16, 10_000))


def formats(scale):
    rows, of_sheet = round(ROWS / 2 * scale), round(60_000 * scale)
    yield fit_job(f"{rows:,} rows, arrow", long_table("arrow", rows))
    yield fit_job(f"{of_sheet:,} rows, xlsx", long_table("xlsx", of_sheet))
    yield replace(
        apply_job(f"{rows:,} rows, csv to parquet", long_table("csv", rows)), writes="parquet"
    )


def json_lines(scale):
    rows = round(ROWS / 2 * scale)
    yield fit_job(f"{rows:,} rows, jsonl", long_table("jsonl", rows))
    yield apply_job(f"{rows:,} rows, jsonl", long_table("jsonl", rows))


def names(scale):
    for count in (round(2000 * scale), round(8000 * scale)):
        source = data("csv", 100, count, 10)
        ours = fit(source, f"-c $(head -n 1 {source} | cut -d , -f 3-)")
        name = f"`fit -c` with {count:,} names, 100 rows, csv"
        yield Job(name, "json", ours, {"normcli without `-c`": fit(source)})


def startup(_):
    source = long_table("csv", 20)
    yield fit_job("20 rows, csv", source, more_runs=5)
    yield apply_job("20 rows, csv", source, more_runs=5)


def memory_commands(rows):
    """Commands whose peak memory should not depend on the rows. Later ones use the first's fit."""
    piped, parquet = f"cat {long_table('csv', rows)} | ", long_table("parquet", rows)
    by_shop = "-x id --by shop -q -o /dev/null"
    return {
        "`fit -m robust`, csv pipe": piped + fit("-", "-m robust", "stats.json"),
        "`apply`, csv pipe": piped + apply("-", "/dev/null"),
        "`fit -m robust`, parquet": fit(parquet, "-m robust", "/dev/null"),
        "`fit -m robust --by`, parquet": fit(parquet, "-m robust --by shop", "/dev/null"),
        "`apply`, parquet": apply(parquet, "/dev/null"),
        "`check`, parquet": f"{NORMCLI} check {parquet} -s stats.json -q",
        "`compare`, parquet": compare(parquet, "/dev/null"),
        "`norm layer`, parquet": f"{NORMCLI} norm layer {parquet} -x id -q -o /dev/null",
        "`norm rolling`, parquet": f"{NORMCLI} norm rolling {parquet} --window 20 {by_shop}",
        "`norm rank`, parquet": f"{NORMCLI} norm rank {parquet} {by_shop}",
    }


TABLES = {
    "Long tables": [
        standard,
        robust,
        outliers,
        groups,
        chosen_rows,
        applying,
        pandas,
        duckdb,
        reshaping,
        advice,
        rolling,
        rank,
    ],
    "Other sources": [shards, spellings, formats, json_lines],
    "Other shapes": [skewed, wide, embeddings, text, pipe, files, names, startup],
}
