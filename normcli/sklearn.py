"""normcli as a scikit-learn transformer."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from normcli.api.fit import fit
from normcli.api.stats import Stats, load
from normcli.errors import DataError, listed, needs_extra
from normcli.formats.frames.conversion import na_as_nan, to_polars
from normcli.options import SquashKind, Unseen

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["NormScaler"]
_NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class NormScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fits with the options of `normcli.fit`, or takes `stats`: a stats file, or a `Stats`.

    With `stats`, `fit` learns nothing and may be skipped, and an array's columns are those of
    the file, in its order. A frame that holds more than numbers comes back as a frame; anything
    else as an array, unless `set_output` says otherwise. The result of a fit is `stats_`.
    """

    def __init__(
        self,
        method: str | Mapping[str, str] | None = None,
        *,
        stats: str | os.PathLike[str] | Stats | None = None,
        columns: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        ddof: int = 0,
        eps: float = 0.0,
        range: tuple[float, float] = (0.0, 1.0),
        quantile_range: tuple[float, float] = (25.0, 75.0),
        knots: int = 1000,
        clip: bool = False,
        gamma: float | Mapping[str, float] | None = None,
        beta: float | Mapping[str, float] | None = None,
        squash: SquashKind | None = None,
        for_activation: str | None = None,
        unseen: Unseen = "error",
    ) -> None:
        self.method = method
        self.stats = stats
        self.columns = columns
        self.exclude = exclude
        self.by = by
        self.ddof = ddof
        self.eps = eps
        self.range = range
        self.quantile_range = quantile_range
        self.knots = knots
        self.clip = clip
        self.gamma = gamma
        self.beta = beta
        self.squash = squash
        self.for_activation = for_activation
        self.unseen = unseen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.requires_fit = self.stats is None
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Giving or removing `stats` discards the statistics in use."""
        if "stats" in params and (params["stats"] is not None or self.stats is not None):
            for fitted in ("stats_", "n_features_in_", "feature_names_in_"):
                self.__dict__.pop(fitted, None)
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = self._frame(X, reset=True)
        if self.stats is None:
            options = self.get_params(deep=False)
            del options["stats"], options["unseen"]
            self.stats_ = fit(frame, **options)
        else:
            self.stats_ = self._given()
        return self

    def transform(self, X: Any) -> Any:
        return self._run(X, inverse=False)

    def inverse_transform(self, X: Any) -> Any:
        return self._run(X, inverse=True)

    def _given(self) -> Stats:
        assert self.stats is not None
        return self.stats if isinstance(self.stats, Stats) else load(self.stats)

    def _run(self, X: Any, inverse: bool) -> Any:
        if self.stats is not None and not hasattr(self, "stats_"):
            self.fit(X)
        check_is_fitted(self)
        # What `transform` returned may be an array, though `fit` was given names.
        frame = self._frame(X, reset=False, check_names=not inverse or hasattr(X, "columns"))
        result = (self.stats_.inverse if inverse else self.stats_.apply)(frame, unseen=self.unseen)
        if frame is X and not all(
            dtype.is_numeric() or dtype == pl.Null
            for dtype in to_polars(X).collect_schema().dtypes()
        ):
            return result
        floats = to_polars(result).lazy().cast({~pl.selectors.float(): pl.Float64}).collect()
        return check_array(floats.to_numpy(writable=True), **_NUMBERS)

    def _frame(self, X: Any, reset: bool, check_names: bool = True) -> Any:
        """`X` as a frame with named columns, validated by scikit-learn's rules."""
        named = all(isinstance(name, str) for name in getattr(X, "columns", [0]))
        if named and (reset or self.stats is not None or hasattr(self, "feature_names_in_")):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = na_as_nan(X)
        if check_names:
            array = validate_data(self, X, reset=reset, **_NUMBERS)
        else:
            array = check_array(X, **_NUMBERS)
        if hasattr(self, "feature_names_in_"):
            names = list(self.feature_names_in_)
        elif self.stats is not None:
            names = list((self._given() if reset else self.stats_).columns)
        else:
            names = [f"x{index}" for index in range(self.n_features_in_)]
        if array.shape[1] != len(names):
            raise DataError(
                f"X has {array.shape[1]} columns, but {len(names)} were fitted: {listed(names)}"
            )
        return pl.DataFrame(dict(zip(names, array.T)))
