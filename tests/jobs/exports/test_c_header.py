"""The C header as its includer meets it. `test_exports.py` compares its numbers with `apply`."""

import subprocess

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer

import normcli
from normcli.options.methods import METHODS
from tests.helpers import SAMPLES, blocks, close, positive_frame, run, write
from tests.jobs.exports.engines import COMPILERS, run_header

pytestmark = pytest.mark.slow
SANITIZED = [*COMPILERS[0], "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
each_compiler = pytest.mark.parametrize("compiler", COMPILERS, ids=["c", "c++"])


def output_of(program, compiler, *others):
    subprocess.run([*compiler, write("main.c", program), *others, "-o", "main", "-lm"], check=True)
    return subprocess.check_output("./main")


def complaint(program, *flags):
    command = [*COMPILERS[0], *flags, "-fsyntax-only", write("main.c", program)]
    return subprocess.run(command, capture_output=True, text=True).stderr


@each_compiler
def test_it_compiles_clean_where_nothing_of_it_is_used(compiler):
    skewed = positive_frame(30)["skewed"]
    frame = pl.DataFrame(dict.fromkeys(METHODS, skewed))
    stats = normcli.fit(frame, method={method: method for method in METHODS}, squash="tanh")
    write("a.h", stats.to_c())
    write("b.h", stats.to_c(name="back", inverse=True))
    includes = '#include "a.h"\n#include "b.h"\n#include "a.h"\n'
    flags = ["-O2", "-Wconversion", "-Wshadow", "-Wunused-const-variable"]
    other = write("other.c", includes)
    assert output_of(includes + "int main(void) { return 0; }\n", [*compiler, *flags], other) == b""


@each_compiler
def test_names_stay_text(compiler):
    names = [
        "*/ int x = ; /*", 'say "hi"', "ends in \\", "what??/", "??=", "two\nlines\r",
        "größe 温度 🌡", "\x017",
        "%s {body} \\u0041", "", "\u202eright to left", "#include <x>", "long " * 1000,
    ]  # fmt: skip
    header = normcli.fit(pl.DataFrame({name: [1.0, 3.0] for name in names})).to_c()
    assert header.isascii()
    write("scaler.h", header)
    program = """#include <stdio.h>
    #include "scaler.h"
    int main(void) {
        for (int i = 0; i < scaler_column_count; i++) printf("%s%c", scaler_column_names[i], 0);
        return 0;
    }
    """
    assert output_of(program, compiler).decode().split("\0") == [*names, ""]


@each_compiler
def test_two_headers_in_one_program(compiler):
    run("fit", "-o", "s.json", "-m", "quantile", stdin="x\n10\n20\n50\n")
    run("export", "s.json", "--to", "c", "--name", "price", "-o", "a.h")
    write("b.h", run("export", "s.json", "--to", "c", "--name", "PRICE", "--inverse").stdout)
    program = """#include <stdio.h>
    #include "a.h"
    #include "b.h"
    int main(void) {
        double x = 35, share, back;
        price_apply(&x, &share);
        PRICE_apply(&share, &back);
        printf("%g %g", share, back);
        return 0;
    }
    """
    assert output_of(program, compiler) == b"0.75 35"


def test_what_would_give_wrong_numbers_does_not_compile():
    stats = normcli.fit(pl.DataFrame({"x": [1.0, 3.0]}))
    write("a.h", stats.to_c())
    write("b.h", stats.to_c(inverse=True))
    assert "redefinition" in complaint('#include "a.h"\n#include "b.h"\n')
    assert "without -ffast-math" in complaint('#include "a.h"\n', "-ffast-math")
    assert "exact arithmetic" in complaint('#include "a.h"\n', "-funsafe-math-optimizations")


@pytest.mark.parametrize("flags", ["-std=gnu17", "-std=gnu17 -O3 -flto", "-ffp-contract=fast"])
def test_tied_knots_under_flags_that_fuse_multiply_and_add(flags):
    levels = np.random.default_rng(0).normal(size=(10, 8))
    frame = pl.DataFrame(np.repeat(levels, 100, axis=0))
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), QuantileTransformer()).fit(frame)
    stats = normcli.from_sklearn(pipeline)
    actual = run_header(stats.to_c(), frame[::100], flags=["-march=native", *flags.split()])
    close(actual, stats.apply(frame[::100]))
    close(actual, pipeline.transform(frame[::100]), 1e-9)


@pytest.mark.parametrize("indicator", [False, True])
def test_the_documented_programs(indicator):
    train = pl.read_csv(SAMPLES / "train.csv").drop("id").select(pl.selectors.numeric())
    write("scaler.h", normcli.fit(train, indicator=indicator).to_c())
    program, wrapper = blocks("docs/exports.md", "c")
    printed = output_of(program, SANITIZED, write("scale.c", wrapper)).decode().split()
    row = dict(zip(train.columns, [178, 52000, 31.5, np.nan], strict=True))
    expected = [(x - train[name].mean()) / train[name].std(0) for name, x in row.items()]
    marks = [np.isnan(x) for name, x in row.items() if indicator and train[name].has_nulls()]
    assert printed[:8:2] == train.columns and bool(marks) == indicator
    close(printed[1::2], expected + marks, 1e-5)


def test_refusals():
    run("fit", "-o", "s.json", stdin="x,y\n1,10\n3,30\n")
    for arguments, message in [
        (["c", "--name", "my-scaler"], "--name: 'my-scaler' is not a letter followed by"),
        (["c", "--name", ""], "--name: '' is not"),
    ]:
        assert message in run("export", "s.json", "--to", *arguments, code=2).stderr
    with pytest.raises(normcli.DataError, match="by= k cannot be written as C"):
        normcli.fit(pl.DataFrame({"x": [1.0, 3.0], "k": "a"}), by="k").to_c()
    with pytest.raises(normcli.DataError, match="C cannot have a column named"):
        normcli.fit(pl.DataFrame({"a\0b": [1.0, 3.0]})).to_c()
