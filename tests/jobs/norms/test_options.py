"""The flags and keywords of each kind of `norm` are the options that it declares."""

import re
from typing import get_args

import polars as pl
import pytest

import normcli
from normcli.api.keywords import OutputOptions
from normcli.api.norm import NormOptions
from normcli.errors import flags_for
from normcli.options.norms import NORM_OPTIONS, NormKind
from tests.helpers import run

EVERY = set().union(*NORM_OPTIONS.values())


def test_the_signature_has_each_declared_option():
    assert NormOptions.__optional_keys__ == EVERY | OutputOptions.__optional_keys__
    assert list(NORM_OPTIONS) == list(get_args(NormKind))


@pytest.mark.parametrize("kind", NORM_OPTIONS)
def test_a_kind_has_its_own_options_and_refuses_the_others(kind):
    own = NORM_OPTIONS[kind].keys()
    text = run("norm", kind, "--help").stdout.decode()
    rows = re.findall(r"^│[ *]{1,4}(--[\w-]+)(?: +(-\w)\b)?", text, re.MULTILINE)
    shown = {flag for long_and_short in rows for flag in long_and_short}
    assert {keyword for keyword in EVERY if flags_for(keyword, None)[0] in shown} == own
    [entry] = [part for part in normcli.norm.__doc__.split("- ") if part.startswith(f'"{kind}"')]
    assert set(re.findall(r"`(\w+)`", entry)) & EVERY == own - {"columns", "exclude", "ignore"}
    for keyword in EVERY - own:
        with pytest.raises(normcli.UsageError, match=f"norm {kind} does not take {keyword}="):
            normcli.norm(kind, pl.DataFrame({"x": [2, 3]}), **{keyword: 1})
