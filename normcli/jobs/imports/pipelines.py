"""Following each input column through scikit-learn's pipelines, to a stats file."""

import os
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer

from normcli.columns.names import require_usable
from normcli.errors import DataError, UsageError, counted, listed, option, quoted
from normcli.jobs.imports.comparison import require_same_results
from normcli.jobs.imports.scalers import TRANSLATORS, Translations
from normcli.options import require
from normcli.options.methods import UNSCALED
from normcli.scaling.stats.model import Column, Reading, StatsFile
from normcli.scaling.steps.primitives import BoxCox, Interpolate, Linear, Step

_KNOWN = (*TRANSLATORS, Pipeline, ColumnTransformer)


@dataclass(frozen=True)
class _Feature:
    """An input column, and what the estimators so far have done to it."""

    name: str
    methods: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    marker: float | None = None  # the number that stands for a missing value in the input
    gap: float | None = None  # what an imputer fills, if that is NaN or such a number
    marks: str | None = None  # for an imputer's indicator, the column whose gaps it marks


def to_stats_file(fitted: Any, columns: Sequence[str] | None) -> StatsFile:
    """A stats file with an estimator's transform, and none of the training data's statistics."""
    names = _input_names(fitted, columns)
    outputs = _through(fitted, [_Feature(name) for name in names])
    order = [feature.name for feature in outputs]
    require(order, f"{type(fitted).__name__} drops every column")
    features = {feature.name: feature for feature in outputs if feature.marks is None}
    inputs = [features.get(name, _Feature(name)) for name in names]
    entries = {feature.name: _entry(feature) for feature in inputs}
    for indicator in outputs:
        if indicator.marks is not None:
            _require_plain(indicator, names, features)
            entries[indicator.marks].indicator = indicator.name
    if twice := [name for name, count in Counter(order).items() if count > 1]:
        raise UsageError(
            f"ColumnTransformer gives {listed(twice)} more than once, but a stats file scales "
            "a column in one way; import each of its named_transformers_ by itself"
        )
    by_columns = any(type(stage) is ColumnTransformer for stage in _stages(fitted))
    stats = StatsFile(
        imported="scikit-learn",
        reading=Reading(na=_markers(outputs)),
        columns=entries,
        outputs=order if by_columns or len(features) < len(names) else None,
        warnings=[],
    )
    require_same_results(fitted, stats, [feature.gap for feature in inputs])
    return stats


def _entry(feature: _Feature) -> Column:
    method = "+".join(method for method in feature.methods if method != UNSCALED) or UNSCALED
    return Column(method=method, steps=list(feature.steps), warnings=[])


def _require_plain(indicator: _Feature, names: list[str], kept: Container[str]) -> None:
    """Refuse an indicator that is not a new column of 0 and 1 beside the column that it marks."""
    refusal = f"cannot import SimpleImputer with add_indicator=True: {quoted(indicator.name)}"
    require(
        not indicator.steps,
        f"{refusal} is scaled by a later step, but a stats file's indicators are 0 or 1; import "
        "it without that option, or with the imputer as the last step",
    )
    require(indicator.marks in kept, f"{refusal} marks a column that is dropped")
    require(indicator.name not in names, f"{refusal} is also the name of an input column")


def _markers(features: list[_Feature]) -> list[str]:
    markers = {feature.marker for feature in features if feature.steps}
    require(
        len(markers) < 2,
        "SimpleImputer's missing_values is a number for only some of the scaled columns, but a "
        "stats file's missing markers hold for all; import those columns by themselves",
    )
    return [repr(marker).removesuffix(".0") for marker in markers if marker is not None]


def _require_known(estimator: Any) -> None:
    """Refuse anything but a fitted estimator of exactly one of the known classes."""
    kind = type(estimator)
    if isinstance(estimator, str | bytes | os.PathLike):
        raise UsageError(
            "from_sklearn takes a fitted estimator, never a file, since a pickle can run any "
            "code; load one that you trust, and pass the object"
        )
    if kind not in _KNOWN:
        base = next((known.__name__ for known in _KNOWN if isinstance(estimator, known)), None)
        raise UsageError(
            f"cannot import {kind.__name__}: "
            + (f"as a subclass of {base}, it may compute something else; " if base else "")
            + f"from_sklearn takes {', '.join(known.__name__ for known in _KNOWN)}"
            + (". To leave out a final model, pass pipeline[:-1]" * hasattr(estimator, "predict"))
        )
    require(
        kind is Pipeline or hasattr(estimator, "n_features_in_"),
        f"cannot import {kind.__name__}: it has not been fitted; call its fit first",
    )


def _stages(estimator: Any) -> list[Any]:
    """The estimators that run one after another, with nested pipelines flattened."""
    _require_known(estimator)
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [stage for step in steps for stage in _stages(step)]


def _input_names(fitted: Any, columns: Sequence[str] | None) -> list[str]:
    stages = _stages(fitted)
    require(stages, "cannot import Pipeline: all its steps are 'passthrough'")
    count, fitted_names = (
        stages[0].n_features_in_,
        list(getattr(stages[0], "feature_names_in_", ())),
    )
    if columns is None:
        names = [str(name) for name in fitted_names] or [f"x{at}" for at in range(count)]
    else:
        names = [columns] if isinstance(columns, str) else [str(name) for name in columns]
    require(
        len(names) == count,
        f"{option('columns')} has {counted(len(names), 'name')}, but "
        f"{type(stages[0]).__name__} was fitted on {counted(count, 'column')}",
    )
    require(
        all(
            name == fitted_as or name not in fitted_names
            for name, fitted_as in zip(names, fitted_names)
        ),
        f"{option('columns')} names the columns by position, but the estimator has them in "
        f"another order: {listed(fitted_names)}",
    )
    require_usable(names, "from_sklearn")
    return names


def _through(estimator: Any, features: list[_Feature]) -> list[_Feature]:
    """The columns that an estimator gives for these, in its own order."""
    for stage in _stages(estimator):
        require(
            stage.n_features_in_ == len(features),
            f"cannot import {type(stage).__name__}: it was fitted on "
            f"{counted(stage.n_features_in_, 'column')}, but is given {len(features):,}",
        )
        if type(stage) is ColumnTransformer:
            features = _side_by_side(stage, features)
        else:
            translations = TRANSLATORS[type(stage)](stage)
            each = (_scaled(stage, at, one, translations) for at, one in enumerate(features))
            features = [*filter(None, each), *_indicators(stage, features)]
    return features


def _indicators(stage: Any, features: list[_Feature]) -> list[_Feature]:
    """The columns that an imputer adds for those of its inputs that had gaps in training."""
    marked = stage.indicator_.features_ if getattr(stage, "indicator_", None) else ()
    names = (features[at].name for at in marked)
    return [_Feature(f"missingindicator_{name}", marks=name) for name in names]


def _side_by_side(transformer: Any, features: list[_Feature]) -> list[_Feature]:
    # Once fitted, 'passthrough' has become a FunctionTransformer.
    asked = {name: one for name, one, _ in transformer.transformers}
    asked["remainder"] = transformer.remainder
    outputs: list[_Feature] = []
    for name, fitted, selected in transformer.transformers_:
        some = [features[at] for at in _positions(transformer, selected)]
        if not some or fitted == "drop":
            continue
        some = some if asked[name] == "passthrough" else _through(fitted, some)
        if (weight := (transformer.transformer_weights or {}).get(name)) is not None:
            require(
                isinstance(weight, Real) and 0 < abs(float(weight)) < float("inf"),
                f"cannot import ColumnTransformer: transformer_weights for {quoted(name)} is not "
                "a finite number other than 0",
            )
            times = Linear(gamma=float(weight), beta=0.0)
            some = [replace(feature, steps=(*feature.steps, times)) for feature in some]
        outputs += some
    return outputs


def _positions(transformer: Any, selected: Any) -> Any:
    """The input columns that a ColumnTransformer's names, positions, slice or mask select."""
    names = getattr(transformer, "feature_names_in_", ())
    places: dict[Any, Any] = {name: at for at, name in enumerate(names)}
    every = np.arange(transformer.n_features_in_)
    if not isinstance(selected, slice):
        keys: list[Any] = [places.get(key, key) for key in np.atleast_1d(selected)]
        return every[keys]
    # A slice of names includes its end.
    stop = places[selected.stop] + 1 if selected.stop in places else selected.stop
    return every[places.get(selected.start, selected.start) : stop : selected.step]


def _scaled(scaler: Any, at: int, feature: _Feature, translations: Translations) -> _Feature | None:
    """The feature after a scaler, or None if that drops it.

    It is the scaler's column `at`, and has the next of its `translations`.
    """
    refusal = f"cannot import {type(scaler).__name__} for column {quoted(feature.name)}"
    if type(scaler) is SimpleImputer:
        feature = _before_imputing(scaler, feature, refusal)
    try:
        if type(scaler) is QuantileTransformer:
            _require_exact_ties(scaler.quantiles_[:, at], feature, refusal)
        translation = next(translations)
    except ValidationError:
        raise DataError(
            f"{refusal}: what it learned is not a usable number, as happens with a column of "
            "text or without values; fit it again without that column"
        ) from None
    except AttributeError as error:
        raise DataError(
            f"{refusal}: it has no {error.name}, so its fit failed, or was made by another "
            "version of scikit-learn; fit it again"
        ) from None
    if translation is None:
        return None
    method, steps = translation
    return replace(feature, methods=(*feature.methods, method), steps=(*feature.steps, *steps))


def _require_exact_ties(quantiles: Any, feature: _Feature, refusal: str) -> None:
    """Refuse a quantile map that jumps at ties, if its input may differ in the last bit."""
    rounded = any(isinstance(step, BoxCox | Interpolate) for step in feature.steps)
    require(
        not (rounded and (np.diff(quantiles) <= 1e-9 * np.ptp(quantiles)).any()),
        f"{refusal}: it jumps at tied values, which the Box-Cox or quantile map before it rounds "
        "otherwise than normcli would; leave that earlier step out, since it keeps the ranks",
    )


def _before_imputing(imputer: Any, feature: _Feature, refusal: str) -> _Feature:
    """The feature with the imputer's missing marker. Refuses what a `fill` step cannot do."""
    require(
        all(step.floor is None for step in feature.steps),
        f"{refusal}: after Box-Cox it would hide values outside the domain; impute first",
    )
    marker = imputer.missing_values
    require(not isinstance(marker, str), f"{refusal}: its missing_values is text")
    if not isinstance(marker, Real) or marker != marker:  # None, pd.NA or NaN
        return (
            feature
            if marker is None or feature.marker is not None
            else replace(feature, gap=np.nan)
        )
    require(
        not feature.steps,
        f"{refusal}: its missing_values={marker} would apply to results, not to the input",
    )
    return replace(feature, marker=float(marker), gap=float(marker))
