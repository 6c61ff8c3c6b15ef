"""An option is declared once, and every way to give it is held to that declaration."""

import inspect
import tomllib

import numpy as np
import polars as pl
import pytest

import normcli
from normcli.api.keywords import ApplyKeywords
from normcli.options import WriteOptions
from normcli.options.applying import ApplyOptions, CheckOptions
from normcli.options.declaration import declared
from normcli.options.fitting import FIT_OPTIONS
from normcli.sklearn import NormScaler
from tests.helpers import positive_frame, run, write

GAPS = pl.DataFrame({"x": [1.5, None, 4.5]})


def defaults(function):
    return {name: p.default for name, p in inspect.signature(function).parameters.items()}


def test_the_signatures_have_each_declared_option_and_none_means_not_given():
    not_given = dict.fromkeys([*FIT_OPTIONS, "recipe"])
    others = {
        "source": inspect.Parameter.empty,
    } | dict.fromkeys(["read", "output", "scaled", "cluster", "warn", "progress"])
    assert defaults(normcli.fit) == not_given | others
    assert defaults(NormScaler) == not_given | {"stats": None, "unseen": "error"}


def test_apply_and_check_take_each_declared_option():
    others = {"self", "source", "each", "ignore", "read", "progress"}
    check = {k: v for k, v in defaults(normcli.Stats.check).items() if k not in others}
    assert check == dict.fromkeys(declared(CheckOptions))
    keywords = ApplyKeywords.__optional_keys__ - others - {"cluster", "skip_done", "warn"}
    assert keywords == declared(ApplyOptions, WriteOptions).keys() - {"inverse"}


def test_a_recipe_has_each_declared_option():
    recipe = tomllib.loads(normcli.fit(positive_frame()).to_recipe())
    assert FIT_OPTIONS.keys() - recipe.keys() == {"method", "for_activation"}  # under [columns]


def test_a_default_that_is_given_overrules_a_recipe():
    recipe = normcli.fit(GAPS, ddof=1, indicator=True)
    assert NormScaler(recipe=recipe).fit_transform(GAPS)[0] == pytest.approx([-(0.5**0.5), 0])
    assert NormScaler(recipe=recipe, ddof=0, indicator=False).fit_transform(GAPS)[0] == [-1]


def test_false_turns_a_fill_off():
    recipe = write("r.toml", 'fill = false\n[columns]\nx = "standard"')
    filled = normcli.fit(GAPS, fill=0)
    for options in ({"fill": False}, {"recipe": recipe}, {"recipe": filled, "fill": False}):
        assert normcli.fit(GAPS, **options).apply(GAPS)["x"].to_list() == [-1, None, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"fill": True},
        {"gamma": True},
        {"knots": 2.5},
        {"range": "01"},
        {"clip": "no"},
        {"eps": "1"},
    ],
    ids=str,
)
def test_a_value_of_another_kind_is_refused(options):
    with pytest.raises(normcli.UsageError, match=f"^{next(iter(options))}= takes"):
        normcli.fit(GAPS, **options)


def test_numpy_values_survive_saving():
    plain = {"knots": 10, "ddof": 1, "gamma": 2, "clip": True, "range": (-1, 1), "fill": 3}
    typed = {key: np.array(value)[()] for key, value in plain.items()}
    normcli.fit(GAPS, **typed).save("s.json")
    assert normcli.load("s.json").to_recipe() == normcli.fit(GAPS, **plain).to_recipe()


def test_the_last_pattern_wins():
    methods = ["-m", "a*=minmax", "-m", "*b=robust", "-m", "a*=maxabs"]
    run("fit", *methods, "-o", "s.json", stdin="ab,cb\n2,3\n4,7\n")
    assert normcli.load("s.json").columns == {"ab": "maxabs", "cb": "robust"}


def test_a_setting_that_no_method_takes_is_named():
    [finding] = normcli.fit(GAPS, range=(-1, 1)).warnings
    assert (finding.code, finding.mend) == ("unused-option", {"method": "minmax"})
    assert normcli.fit(GAPS, range=(-1, 1), **finding.mend).warnings == []
