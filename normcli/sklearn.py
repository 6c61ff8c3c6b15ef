"""normcli as a scikit-learn transformer."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from normcli.api.fit import fit_request, read_recipe
from normcli.api.stats import Stats, load
from normcli.columns.names import match
from normcli.errors import DataError, listed, needs_extra
from normcli.formats.frames.conversion import na_as_nan, to_polars
from normcli.options import FillWith, PerColumn, Request, SquashKind, Unseen, require
from normcli.options.declaration import given
from normcli.options.fitting import FIT_OPTIONS, QUARTILES

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["NormScaler"]
_NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class NormScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fits with the options of `normcli.fit`, or takes `stats`: a stats file, or a `Stats`.

    It scales every number that it is given, ids and flags too, as scikit-learn's scalers do.

    With `stats`, `fit` learns nothing and may be skipped, and an array's columns are those of
    the file, in its order. A frame that holds more than numbers comes back as a frame; anything
    else as an array, unless `set_output` says otherwise. The result of a fit is `stats_`.
    """

    _skipped_fit = False  # so each call of `transform` may bring other columns

    def __init__(
        self,
        method: str | Mapping[str, str] | None = None,
        *,
        stats: str | os.PathLike[str] | Stats | None = None,
        columns: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        by: str | Sequence[str] | None = None,
        together: str | Sequence[str] | Sequence[Sequence[str]] | None = None,
        target: str | Sequence[str] | None = None,
        weights: str | None = None,
        where: str | Sequence[str] | None = None,
        first: int | str | None = None,
        fill: PerColumn[FillWith | None] = None,
        indicator: bool | None = None,
        winsorize: PerColumn[tuple[float, float] | None] = None,
        ddof: int | None = None,
        eps: float | None = None,
        range: tuple[float, float] | None = None,
        quantile_range: tuple[float, float] | None = None,
        knots: int | None = None,
        center: bool | None = None,
        clip: bool | None = None,
        gamma: PerColumn[float] | None = None,
        beta: PerColumn[float] | None = None,
        squash: SquashKind | None = None,
        for_activation: str | None = None,
        recipe: str | os.PathLike[str] | Stats | None = None,
        unseen: Unseen = "error",
        ignore: str | Sequence[str] | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle. A parameter that is newer than the pickle was not given."""
        if "ignore" not in state:  # normcli 0.1 held the default for what was not given
            usual = {key: repr(declared.default) for key, declared in FIT_OPTIONS.items()}
            usual["quantile_range"] = repr(QUARTILES)
            state = {key: value for key, value in state.items() if repr(value) != usual.get(key)}
        super().__setstate__(vars(NormScaler()) | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.requires_fit = self.stats is None
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Giving or removing `stats` discards the statistics in use."""
        if "stats" in params and (params["stats"] is not None or self.stats is not None):
            for fitted in ("stats_", "n_features_in_", "feature_names_in_", "_skipped_fit"):
                self.__dict__.pop(fitted, None)
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the statistics. `sample_weight` stands in for a column of `weights`."""
        require(
            not self.target,
            "scikit-learn keeps the target apart from X, so NormScaler takes no target=; scale y "
            "with TransformedTargetRegressor(transformer=NormScaler())",
        )
        self._skipped_fit = False
        if self.stats is not None:
            self.stats_ = _loaded(self.stats)
        frame = self._frame(X, reset=True)
        if self.stats is None:
            options = given(vars(self), FIT_OPTIONS)
            request = Request.of(read_recipe(self.recipe), scale_all=True, **options)
            if sample_weight is not None:
                require(not self.weights, "give either weights= or sample_weight=, not both")
                keys = request.by or (request.recipe or request).by
                frame, name = _with_weights(frame, sample_weight, keys)
                request = replace(request, weights=name)
            self.stats_ = fit_request(frame, request)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the output's columns: as a rule the input's, and then the indicators'."""
        names = super().get_feature_names_out(input_features)
        shown = dict(zip(self._names(), names))
        for name, new in self._marked().items():
            shown[new] = new if shown[name] == name else f"{shown[name]}_missing"
        return np.array([shown[name] for name in self._output_names()], object)

    def transform(self, X: Any) -> Any:
        self._require_stats()
        return self._run(self.stats_.apply, X, self._frame(X, reset=self._skipped_fit))

    def inverse_transform(self, X: Any) -> Any:
        self._require_stats()
        return self._run(self.stats_.inverse, X, self._scaled_frame(X))

    def _require_stats(self) -> None:
        if self.stats is not None and not hasattr(self, "stats_"):
            self.stats_, self._skipped_fit = _loaded(self.stats), True
        check_is_fitted(self)

    def _run(self, scale: Callable[..., Any], X: Any, frame: Any) -> Any:
        result = scale(frame, unseen=self.unseen, ignore=self.ignore or ())
        if isinstance(result, np.ndarray):
            return result
        if frame is X and not _is_numeric(result if self.stats_._file.outputs else X):
            return result
        floats = to_polars(result).lazy().cast({~pl.selectors.float(): pl.Float64}).collect()
        return check_array(floats.to_numpy(writable=True), **_NUMBERS)

    def _frame(self, X: Any, reset: bool) -> Any:
        """`X` as a frame with named columns, validated by scikit-learn's rules."""
        if self._takes_by_name(X, reset):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if self.stats is not None and not reset:
            self._require_one_order()
        array = validate_data(self, na_as_nan(X), reset=reset, **_NUMBERS)
        # Another thread's frame may be setting the names at this moment.
        return _named(array, self._array_names(array.shape[1]) if reset else self._names())

    def _require_one_order(self) -> None:
        """Refuse an array if the stats file and the frame given to `fit` disagree on its order."""
        fitted = list(self.stats_.columns)
        places = [at for at in match(fitted, self._names()) if at is not None]
        if places != sorted(places):
            raise DataError(
                f"X has no column names, and their order is in doubt: the stats file has "
                f"{listed(fitted)}, but fit was given {listed(self._names())}; pass a frame, or "
                "give fit the file's order"
            )

    def _scaled_frame(self, X: Any) -> Any:
        """What `transform` returned, which `set_output` may have given names or taken them from."""
        if not self._takes_by_name(X, reset=False):
            array = check_array(na_as_nan(X), **_NUMBERS)
            return _named(array, self._output_names()) if hasattr(self, "n_features_in_") else array
        unchanged = not self._skipped_fit and self._output_names() == self._names()
        return self._frame(X, reset=False) if unchanged else X

    def _takes_by_name(self, X: Any, reset: bool) -> bool:
        named = all(isinstance(name, str) for name in getattr(X, "columns", [0]))
        return named and (reset or self.stats is not None or hasattr(self, "feature_names_in_"))

    def _names(self) -> list[str]:
        """The names of the input's columns."""
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return self._array_names(self.n_features_in_)

    def _array_names(self, width: int) -> list[str]:
        """The names of an array's columns. Those of a stats file may come without its targets."""
        if self.stats is None:
            return [f"x{index}" for index in range(width)]
        features = list(self.stats_._file.features)
        return features if len(features) == width else list(self.stats_.columns)

    def _output_names(self) -> list[str]:
        """The output's columns in order, each of the input's under the name that it has there."""
        every = [*self._names(), *self._marked().values()]
        if not (outputs := self.stats_._file.outputs):
            return every
        return [
            name if at is None else every[at] for name, at in zip(outputs, match(outputs, every))
        ]

    def _marked(self) -> dict[str, str]:
        """The names of the indicators, by the input's name for the column that each one marks."""
        names, indicators = self._names(), self.stats_._file.indicators
        places = match(list(indicators), names)
        return {names[at]: new for at, new in zip(places, indicators.values()) if at is not None}


def _loaded(stats: str | os.PathLike[str] | Stats) -> Stats:
    return stats if isinstance(stats, Stats) else load(stats)


def _with_weights(frame: Any, sample_weight: Any, keys: Sequence[str]) -> tuple[pl.DataFrame, str]:
    """The frame with the weights in one more column, and that column's name."""
    table, name = to_polars(frame, keys=keys).lazy().collect(), "sample_weight"
    while name in table.columns:
        name += "_"
    weights = np.asarray(sample_weight, float)
    if weights.shape not in [(), (table.height,)]:
        raise DataError(f"sample_weight has the shape {weights.shape}, not ({table.height},)")
    return table.hstack([pl.Series(name, np.broadcast_to(weights, table.height).copy())]), name


def _is_numeric(frame: Any) -> bool:
    dtypes = to_polars(frame).collect_schema().dtypes()
    return all(dtype.is_numeric() or dtype == pl.Null for dtype in dtypes)


def _named(array: Any, names: list[str]) -> pl.DataFrame:
    if array.shape[1] != len(names):
        raise DataError(
            f"X has {array.shape[1]} columns, but {len(names)} were fitted: {listed(names)}"
        )
    return pl.DataFrame(dict(zip(names, array.T)))
