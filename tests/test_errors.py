import ast
import pickle
import re
from dataclasses import fields
from pathlib import Path

import pytest

import normcli
from normcli.errors import DataError, Finding, as_flags, message_of, option
from tests.helpers import SAMPLES, run


@pytest.mark.parametrize(
    ("given", "in_python", "in_a_shell"),
    [
        (["allow_missing", True], "allow_missing=True", "--allow-missing"),
        (["unseen", "global"], "unseen='global'", "--unseen global"),
        (["output"], "output=", "-o"),
        (["header", False], "ReadOptions(header=False)", "--no-header"),
        (["format"], "ReadOptions(format=...)", "--from"),
        (["na", ["-1", "n a"]], "ReadOptions(na=['-1', 'n a'])", "--na=-1 --na 'n a'"),
        (["method", {"a b": "log"}], "method={'a b': 'log'}", "-m 'a b=log'"),
        (["exclude", "é;"], "exclude='é;'", "-x 'é;'"),
    ],
)
def test_an_option_is_spelled_for_whoever_reads_it_even_after_pickling(
    given, in_python, in_a_shell
):
    error = DataError(f"pass {option(*given)}.")
    for copy in (error, pickle.loads(pickle.dumps(error)), DataError(message_of(error))):
        assert copy.args == (str(copy),) == (f"pass {in_python}.",)
        assert as_flags(message_of(copy)) == f"pass {in_a_shell}."
    assert Finding("code", message_of(error)).message == f"pass {in_a_shell}."


@pytest.mark.parametrize("text", ["--by", "by=1", "\0by=1\0", "\0by={\0", "\udc80by=1\udc80"])
def test_a_users_text_is_never_respelled(text):
    error = DataError(f"{text}; pass {option('eps', 1)}")
    assert str(error) == f"{text}; pass eps=1"
    assert as_flags(message_of(error)) == f"{text}; pass --eps 1"
    assert Finding("code", text).message == text


def test_every_read_option_is_spelled_inside_its_class():
    for field in fields(normcli.ReadOptions):
        assert str(DataError(option(field.name))) == f"ReadOptions({field.name}=...)"


def test_one_refusal_in_both_spellings():
    with pytest.raises(normcli.UsageError, match=r"^method: 'best' is not one of"):
        normcli.fit(SAMPLES / "train.csv", method="best")
    refusal = run("fit", SAMPLES / "train.csv", "-m", "best", code=2).stderr
    assert refusal.startswith("error: -m: 'best' is not one of")


def literal_flags(path):
    """The flags in a module's strings, leaving aside docstrings and the text of warnings."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    aside = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Finding":
            aside.update(ast.walk(node))
    return [
        f"line {node.lineno}: {found[0]}"
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in aside
        for found in re.finditer(r"(?<![\w-])(?<!python )(--[a-z][a-z-]+|-[cmoqsx]\b)", node.value)
    ]


def test_no_error_outside_the_commands_spells_a_flag_itself():
    package = Path(normcli.__file__).parent
    found = {str(p.relative_to(package)): literal_flags(p) for p in package.rglob("*.py")}
    assert found["cli/flags.py"]
    exempt = ("cli/", "errors.py")
    assert {name: f for name, f in found.items() if f and not name.startswith(exempt)} == {}
