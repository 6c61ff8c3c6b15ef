"""normcli as a scikit-learn transformer."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from normcli.api.fit import fit_request, read_recipe
from normcli.api.stats import Stats, load
from normcli.columns.names import match
from normcli.errors import DataError, listed, needs_extra
from normcli.options import Encoding, FillWith, PerColumn, Request, SquashKind, Unseen, require
from normcli.options.declaration import given
from normcli.options.fitting import FIT_OPTIONS, QUARTILES
from normcli.tables.formats.frames.conversion import as_matrix, na_as_nan, to_polars
from normcli.tables.formats.frames.matrix import Matrix

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["NormScaler"]
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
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
        categories: PerColumn[Encoding] | None = None,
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
        frame = self._table(X, reset=True)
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
        for name, outputs in self._encoded().items():
            shown |= {
                new: shown[name] + new[len(name) :] if shown[name] != name else new
                for new in outputs
            }
        return np.array([shown[name] for name in self._output_names()], object)

    def transform(self, X: Any) -> Any:
        self._require_stats()
        return self._run(X, self._table(X, reset=self._skipped_fit), inverse=False)

    def inverse_transform(self, X: Any) -> Any:
        self._require_stats()
        return self._run(X, self._scaled_frame(X), inverse=True)

    def _require_stats(self) -> None:
        if self.stats is not None and not hasattr(self, "stats_"):
            self.stats_, self._skipped_fit = _loaded(self.stats), True
        if not hasattr(self, "stats_"):
            check_is_fitted(self)

    def _run(self, X: Any, table: Any, inverse: bool) -> Any:
        """Scale `X`, which has been checked and given names as `table`."""
        options: Any = {"unseen": self.unseen} if self.unseen != "error" else {}
        options |= {"ignore": self.ignore} if self.ignore else {}
        stats = self.stats_
        if isinstance(table, Matrix):
            scaler = stats._arrays[inverse].named(table.label, table.names, options)
            return scaler.scale(table.values, options)
        result = (stats.inverse if inverse else stats.apply)(table, **options)
        if isinstance(result, np.ndarray):
            return result
        is_reshaped = stats._transform.outputs or stats._transform.encoded
        if table is X and not _is_numeric(result if is_reshaped else X):
            return result
        if inverse and not _is_numeric(result):  # an array has become labels again
            return result.to_numpy()
        floats = to_polars(result).lazy().cast({~pl.selectors.float(): pl.Float64}).collect()
        return check_array(floats.to_numpy(writable=True), **_NUMBERS)

    def _table(self, X: Any, reset: bool) -> Any:
        """`X` with named columns, validated by scikit-learn's rules."""
        if self._takes_by_name(X, reset):
            heading = pl.DataFrame(schema=X.column_names) if _is_arrow(X) else X
            validate_data(self, heading, reset=reset, skip_check_array=True)
            return self._as_matrix(X) or X
        if self.stats is not None and not reset:
            self._require_one_order()
        array = X
        if not self._is_plain(X, reset):
            array = validate_data(self, na_as_nan(X), reset=reset, **_NUMBERS)
        elif reset:
            self.n_features_in_ = X.shape[1]
        # Another thread's frame may be setting the names at this moment.
        return self._named(array, self._array_names(array.shape[1]) if reset else self._names())

    def _is_plain(self, X: Any, reset: bool) -> bool:
        """Whether `validate_data`, which is slower than a small transform, has nothing to do."""
        if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype not in _FLOATS:
            return False
        return "feature_names_in_" not in vars(self) and (
            reset or X.shape[1] == self.n_features_in_
        )

    def _needs_a_frame(self) -> bool:
        """Whether keys or conditions are read, for which whole numbers must stay exact."""
        if self.stats is None and (self.by or self.where or self.recipe or self.categories):
            return True
        return self.stats is not None and bool(
            self.stats_._transform.groups
            or self.stats_._transform.lists
            or self.stats_._transform.encoded
        )

    def _as_matrix(self, frame: Any) -> Matrix | None:
        if self._needs_a_frame():
            return None
        if isinstance(frame, pl.DataFrame) and {*frame.dtypes} in ({pl.Float64()}, {pl.Float32()}):
            return Matrix("the frame", frame.to_numpy(), frame.columns)
        return as_matrix(frame)

    def _named(self, array: Any, names: list[str]) -> Matrix | pl.DataFrame:
        if array.shape[1] != len(names):
            raise DataError(
                f"X has {array.shape[1]} columns, but {len(names)} were fitted: {listed(names)}"
            )
        if self._needs_a_frame() and not (self.stats and self.stats_._transform.lists):
            return pl.DataFrame(dict(zip(names, array.T)))
        return Matrix("the array", array, names)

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
            return (
                self._named(array, self._output_names())
                if hasattr(self, "n_features_in_")
                else array
            )
        unchanged = not self._skipped_fit and self._output_names() == self._names()
        return self._table(X, reset=False) if unchanged else X

    def _takes_by_name(self, X: Any, reset: bool) -> bool:
        names = X.column_names if _is_arrow(X) else getattr(X, "columns", [0])
        named = {*map(type, names.tolist() if hasattr(names, "tolist") else names)} <= {
            str,
            np.str_,
        }
        return named and (reset or self.stats is not None or hasattr(self, "feature_names_in_"))

    def _names(self) -> list[str]:
        """The names of the input's columns."""
        if hasattr(self, "feature_names_in_"):
            names: list[str] = self.feature_names_in_.tolist()
            return names
        return self._array_names(self.n_features_in_)

    def _array_names(self, width: int) -> list[str]:
        """The names of an array's columns. Those of a stats file may come without its targets."""
        if self.stats is None:
            return [f"x{index}" for index in range(width)]
        features = self.stats_._transform.features
        return features if len(features) == width else list(self.stats_.columns)

    def _output_names(self) -> list[str]:
        """The output's columns in order, each of the input's under the name that it has there."""
        encoded = self._encoded()
        every = [new for name in self._names() for new in encoded.get(name, [name])]
        every += self._marked().values()
        if not (outputs := self.stats_._transform.outputs):
            return every
        return [
            name if at is None else every[at] for name, at in zip(outputs, match(outputs, every))
        ]

    def _encoded(self) -> dict[str, list[str]]:
        """The one-hot columns of each category, by the input's name for it."""
        names, encoded = self._names(), self.stats_._transform.encoded
        return {
            names[at]: category.output_names(name)
            for at, (name, category) in zip(match(list(encoded), names), encoded.items())
            if at is not None and category.encoding == "onehot"
        }

    def _marked(self) -> dict[str, str]:
        """The names of the indicators, by the input's name for the column that each one marks."""
        names, indicators = self._names(), self.stats_._transform.indicators
        places = match(list(indicators), names)
        return {names[at]: new for at, new in zip(places, indicators.values()) if at is not None}


def _is_arrow(X: Any) -> bool:
    return hasattr(type(X), "column_names")


def _loaded(stats: str | os.PathLike[str] | Stats) -> Stats:
    return stats if isinstance(stats, Stats) else load(stats)


def _with_weights(frame: Any, sample_weight: Any, keys: Sequence[str]) -> tuple[pl.DataFrame, str]:
    """The frame with the weights in one more column, and that column's name."""
    if isinstance(frame, Matrix):
        frame = pl.DataFrame(dict(zip(frame.names, frame.values.T)))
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
