"""Every method by name. None is imported until it is used, so that `--help` stays quick."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normcli.methods.method import Method

METHODS = {
    "standard": "normcli.methods.linear.Standard",
    "minmax": "normcli.methods.linear.MinMax",
    "robust": "normcli.methods.robust.Robust",
    "robust-minmax": "normcli.methods.robust.RobustMinMax",
    "mad": "normcli.methods.robust.MedianAbsoluteDeviation",
    "maxabs": "normcli.methods.linear.MaxAbs",
    "l2": "normcli.methods.linear.L2",
    "log": "normcli.methods.reshaping.Log",
    "asinh": "normcli.methods.reshaping.InverseSinh",
    "yeo-johnson": "normcli.methods.power.YeoJohnsonPower",
    "box-cox": "normcli.methods.power.BoxCoxPower",
    "quantile": "normcli.methods.quantile.Quantile",
    "quantile-normal": "normcli.methods.quantile.QuantileNormal",
    "none": "normcli.methods.linear.Unscaled",
}
AUTO = "auto"  # asks for a method to be chosen from the data
UNSCALED = "none"

# The method whose range suits each activation.
ACTIVATIONS = {
    **dict.fromkeys(["sigmoid", "hard-sigmoid", "softmax"], "minmax"),
    **dict.fromkeys(["tanh", "softsign"], "robust"),
    **dict.fromkeys(
        ["elu", "exp", "gelu", "linear", "leaky-relu", "relu", "selu", "softplus", "swish"],
        "standard",
    ),
    "thresholded-relu": "standard",
}


@cache
def method_named(name: str) -> "Method":
    module, _, kind = METHODS[name].rpartition(".")
    method: Method = getattr(import_module(module), kind)()
    return method
