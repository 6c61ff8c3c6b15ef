"""Every method by name. None is imported until it is used, so that `--help` stays quick."""

METHODS = {
    "standard": "normcli.scaling.methods.linear.Standard",
    "center": "normcli.scaling.methods.linear.Center",
    "minmax": "normcli.scaling.methods.linear.MinMax",
    "robust": "normcli.scaling.methods.robust.Robust",
    "robust-minmax": "normcli.scaling.methods.robust.RobustMinMax",
    "mad": "normcli.scaling.methods.robust.MedianAbsoluteDeviation",
    "maxabs": "normcli.scaling.methods.linear.MaxAbs",
    "l2": "normcli.scaling.methods.linear.L2",
    "root": "normcli.scaling.methods.root.TaperedRoot",
    "log": "normcli.scaling.methods.reshaping.Log",
    "asinh": "normcli.scaling.methods.reshaping.InverseSinh",
    "yeo-johnson": "normcli.scaling.methods.power.YeoJohnsonPower",
    "box-cox": "normcli.scaling.methods.power.BoxCoxPower",
    "quantile": "normcli.scaling.methods.quantile.Quantile",
    "quantile-normal": "normcli.scaling.methods.quantile.QuantileNormal",
    "none": "normcli.scaling.methods.linear.Unscaled",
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
