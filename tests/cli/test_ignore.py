"""`--ignore`, and the list of the codes that it takes."""

import re

import pytest

import normcli
from normcli.errors import Finding
from normcli.findings import CODES, DRIFT_KINDS, Ignore
from tests.helpers import ROOT, run, write


def table_codes(text):
    cells = re.findall(r"^\| (`[^|]+) \|", text, re.MULTILINE)
    return set(re.findall(r"`([a-z][a-z-]*)`", " ".join(cells)))


def test_the_codes_are_those_of_the_docs_and_of_the_source():
    files = [path for path in (ROOT / "normcli").rglob("*.py") if path.name != "findings.py"]
    source = "".join(path.read_text() for path in files)
    used = {code for code in CODES if f'"{code}"' in source}
    assert set(CODES) == used
    assert set(re.findall(r'Finding\(\s*"([a-z-]+)"', source)) - {"drift"} <= used
    assert table_codes((ROOT / "docs/warnings.md").read_text()) == used
    kinds = (ROOT / "docs/drift.md").read_text().partition("## Kinds of drift")[2].split("##")[0]
    assert table_codes(kinds) == set(DRIFT_KINDS)


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (["constant"], ["b=c"]),
        (["a1=constant"], ["a2", "b=c", None]),
        (["a*=constant", "b=c=binary"], [None]),
        (["quiet,a2=constant", "a1=binary"], ["a1", "b=c", None]),
    ],
)
def test_selectors(given, left):
    pairs = [("constant", "a1"), ("constant", "a2"), ("binary", "b=c"), ("constant", None)]
    findings = [Finding(code, "", column) for code, column in pairs]
    assert [finding.column for finding in Ignore(given).remaining(findings)] == left


def test_an_ignored_warning_is_stored_but_neither_printed_nor_strict():
    fit = ["fit", write("d.csv", "a,b\n1,2\n1,2\n"), "--strict", "-o", "s.json"]
    stopped = run(*fit, "--ignore", "a=constant", code=3).stderr
    assert "b: constant" in stopped and "a: constant" not in stopped
    assert run(*fit, "--ignore", "constant").stderr == ""
    assert [finding.code for finding in normcli.load("s.json").warnings] == ["constant"] * 2
    assert "nearest: constant" in run(*fit, "--ignore", "a=konstant", code=2).stderr


@pytest.mark.parametrize("command", ["apply -s s.json", "check -s s.json", "norm batch"])
def test_every_command_takes_it(command):
    rows = "x\n" + "".join(f"{n / 7}\n" for n in range(30))
    normcli.fit(write("d.csv", rows)).save("s.json")
    strict = [*command.split(), write("new.csv", rows + "inf\n"), "--strict"]
    assert "infinite" in run(*strict, code=3).stderr
    assert run(*strict, "--ignore", "x=infinite").stderr == ""
