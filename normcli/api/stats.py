"""`Stats`, a fitted transform with all that can be done with one, and the ways to get one.

In the examples, `stats` is `normcli.fit(train)`, and `train` is
`pl.DataFrame({"age": [20, 40], "income": [1000, 5000]})`.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

import numpy as np

from normcli.api.keywords import ApplyKeywords
from normcli.api.pickles import as_stats_file
from normcli.api.stats_origin import StatsOrigin, current
from normcli.errors import Finding, Progress, UsageError, Warn, needs_extra, option
from normcli.findings import Ignore
from normcli.options import Dtype, ReadOptions, SqlDialect, Unseen, require, require_choice
from normcli.options.applying import CheckOptions, Direction
from normcli.options.declaration import declared, given
from normcli.scaling.stats.file import from_bytes, read_bytes, serialized, to_bytes
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.stats.transform import Transform
from normcli.storage.output import write_bytes
from normcli.storage.output_folder import names_folder
from normcli.storage.sources import Source, as_paths

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console, ConsoleOptions, RenderableType

    from normcli.api.arrays import Arrays
    from normcli.api.check import CheckResult
    from normcli.api.records import Records

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
T = TypeVar("T")
P = TypeVar("P", bound=Path)


class Stats:
    """A fitted transform. Get one from `fit`, `load`, `merge` or `from_sklearn`, and print it."""

    def __init__(self, fitted: StatsFile | Transform, origin: StatsOrigin | None = None) -> None:
        self._fitted, self._origin = fitted, origin or StatsOrigin()

    @property
    def _file(self) -> StatsFile:
        return self._fitted if isinstance(self._fitted, StatsFile) else self._fitted.file

    @cached_property
    def _transform(self) -> Transform:
        return self._fitted if isinstance(self._fitted, Transform) else Transform.of(self._fitted)

    def __getstate__(self) -> dict[str, Any]:
        return {"json": serialized(self._file)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = state["json"] if "json" in state else as_stats_file(state["_file"])
        self._fitted, self._origin = from_bytes(data, "the pickle"), StatsOrigin()

    @cached_property
    def _records(self) -> dict[bool, "Records"]:
        from normcli.api.records import Records

        return {inverse: Records(self._transform, inverse) for inverse in (False, True)}

    @cached_property
    def _arrays(self) -> dict[bool, "Arrays"]:
        from normcli.api.arrays import Arrays

        return {inverse: Arrays(self._transform, inverse) for inverse in (False, True)}

    def _scale(self, source: Any, output: Any, options: ApplyKeywords, inverse: bool) -> Any:
        if not isinstance(source, (dict, np.ndarray, Mapping)) and not _is_list_of_records(source):
            return self._scale_table(source, output, options, inverse)
        if output is not None:
            raise UsageError(f"{option('output')} goes with paths, not arrays or dicts")
        if isinstance(source, np.ndarray):
            if (
                options
                and self._transform.categories.keys() & dict(options.get("as_") or {}).values()
            ):
                from normcli.api.apply import labels_of_array

                return labels_of_array(self._transform, source, options, inverse)
            return self._arrays[inverse].apply(source, options)
        if isinstance(source, (dict, Mapping)):
            return self._records[inverse].apply(source, options)
        return self._records[inverse].apply_to_each(source, options)

    def _scale_table(self, source: Any, output: Any, options: ApplyKeywords, inverse: bool) -> Any:
        from normcli.api import folders

        paths, path = as_paths(source) or [], "-" if output is None else os.fspath(output)
        if options.get("cluster") or names_folder(path):
            rule = f"{option('cluster')} writes a file for each input; name a folder with"
            require(path != "-", f"{rule} {option('output')}")
            folders.apply_to_folder(self._transform, self._origin, paths, path, options, inverse)
            return output
        if options.get("skip_done") and folders.file_is_done(self._origin, paths, output):
            return output
        from normcli.api.apply import apply_stats, apply_to_floats

        scaled = None if output else apply_to_floats(self._arrays[inverse], source, options)
        if scaled is not None:
            return scaled
        return apply_stats(self._transform, source, output, options, inverse=inverse)

    def __repr__(self) -> str:
        from normcli.jobs.reports.terminal import plain_text, stats_table

        return plain_text(stats_table(self._file, most=40, rest="summary()"))

    def __rich_console__(
        self, console: "Console", options: "ConsoleOptions"
    ) -> Iterator["RenderableType"]:
        from normcli.jobs.reports.terminal import stats_table

        yield stats_table(self._file, most=options.height, rest="normcli show")

    def _repr_html_(self) -> str:
        from normcli.jobs.reports.summary import summary_html

        return summary_html(self._file)

    @property
    def rows(self) -> int | None:
        """The number of rows in the training data, or None for an imported scaler."""
        return None if self._file.imported else self._file.rows

    @property
    def columns(self) -> dict[str, str]:
        """The fitted columns in order, each with its method or its encoding."""
        transform = self._transform
        methods = dict(zip(transform.names, transform.methods))
        methods |= {name: category.encoding for name, category in transform.categories.items()}
        return {name: methods[name] for name in transform.fitted_names}

    @property
    def warnings(self) -> list[Finding]:
        """What fitting noticed in the training data, whether or not it was ignored."""
        return self._file.findings()

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the stats file: as it was read, or else as it would be saved."""
        return self._origin.digest or hashlib.sha256(serialized(self._file)).hexdigest()

    @property
    def ignored(self) -> list[str]:
        """The findings that the fit or its recipe accepted, each as `CODE` or `COLUMN=CODE`."""
        return list(self._file.ignore)

    def summary(self) -> "pl.DataFrame":
        """What `normcli show` prints, unrounded, as a frame with a row for each column.

        `center` and `scale` are those of the column's linear step, which comes after any
        logarithm or power. With groups they are the global ones.

        >>> stats.summary().select("column", "method", "center", "scale").rows()
        [('age', 'standard', 30.0, 10.0), ('income', 'standard', 3000.0, 2000.0)]
        """
        from normcli.jobs.reports.summary import summary_frame

        return summary_frame(self._file)

    def group_summary(self) -> "pl.DataFrame":
        """What `normcli show --groups` prints, unrounded: a row for each column of each group.

        The keys come first, as text. `count` is the number of values that the group had.

        >>> normcli.fit(train.with_columns(shop=pl.lit("a")), by="shop").group_summary().row(0)
        ('a', 'age', 2, 30.0, 10.0)
        """
        from normcli.jobs.reports.summary import group_frame

        return group_frame(self._file)

    def save(self, path: Path) -> None:
        """Write the stats file, whole or not at all."""
        write_bytes(os.fspath(path), to_bytes(self._file))

    @overload
    def apply(self, source: Paths, output: P, **options: Unpack[ApplyKeywords]) -> P: ...
    @overload
    def apply(self, source: Paths, **options: Unpack[ApplyKeywords]) -> "pl.DataFrame": ...
    @overload
    def apply(self, source: T, **options: Unpack[ApplyKeywords]) -> T: ...
    def apply(self, source: Any, output: Any = None, **options: Unpack[ApplyKeywords]) -> Any:
        """Scale a table. A frame gives a frame of its own kind, and a lazy one stays lazy.

        Paths stream into `output`, which is returned; without one they give a Polars frame. A
        folder as `output` gets a file for each input, and `skip_done` leaves out those that are
        newer than their input and these statistics.
        A dict is one row and gives a dict, and a list of dicts gives a list. A NumPy array has
        `columns` in order along its last axis, and gives an array.

        >>> stats.apply(train).rows()
        [(-1.0, -1.0), (1.0, 1.0)]
        >>> stats.apply({"age": 50, "income": 3000})
        {'age': 2.0, 'income': 0.0}
        """
        return self._scale(source, output, options, inverse=False)

    @overload
    def inverse(self, source: Paths, output: P, **options: Unpack[ApplyKeywords]) -> P: ...
    @overload
    def inverse(self, source: Paths, **options: Unpack[ApplyKeywords]) -> "pl.DataFrame": ...
    @overload
    def inverse(self, source: T, **options: Unpack[ApplyKeywords]) -> T: ...
    def inverse(self, source: Any, output: Any = None, **options: Unpack[ApplyKeywords]) -> Any:
        """Undo `apply`, on the same kinds of table.

        With `as_`, only the columns that it selects change, each as a fitted column would.

        >>> stats.inverse(pl.DataFrame({"guess": [0.5]}), as_={"guess": "income"}).item()
        4000.0
        """
        return self._scale(source, output, options, inverse=True)

    @overload
    def check(
        self, source: Paths, *, each: Literal[True], **options: Any
    ) -> "list[CheckResult]": ...
    @overload
    def check(self, source: Any, **options: Any) -> "CheckResult": ...
    def check(  # type: ignore[misc]  # the overloads leave the other keywords to this one
        self,
        source: Any,
        *,
        each: bool = False,
        columns: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        max_psi: float | None = None,
        allow_missing: bool | None = None,
        unseen: Unseen | None = None,
        ignore: str | Sequence[str] = (),
        read: ReadOptions = ReadOptions(),
        progress: Progress | None = None,
    ) -> Any:
        """Compare new data, as paths or a frame, with the training data. Drift is not an error.

        `ignore` takes warning codes and kinds of drift, each as `CODE` or `COLUMN=CODE`. With
        `each`, every file is judged by itself, and a list of their results is returned.

        >>> result = stats.check(train.drop("income"))
        >>> result.drift, result.columns["income"].drift
        (True, ['absent'])
        """
        from normcli.api.check import check_each, check_source

        options = CheckOptions(**given(locals(), declared(CheckOptions)))
        self._file.require_statistics("check for drift")
        run = check_each if each else check_source
        return run(self, source, options, Ignore.of(ignore), read, progress)

    def to_sql(
        self,
        table: str = "data",
        *,
        dialect: SqlDialect = "duckdb",
        keep: str | Sequence[str] = (),
        inverse: bool = False,
        as_: Mapping[str, str] | None = None,
        unseen: Unseen = "error",
        ignore: str | Sequence[str] = (),
    ) -> str:
        """A SELECT of the scaled columns of `table`, after the unscaled ones named in `keep`.

        Rows may come in any order, so keep an id to match them by.

        >>> duckdb.sql(stats.to_sql(table="train")).fetchall()
        [(-1.0, -1.0), (1.0, 1.0)]
        """
        from normcli.jobs.exports.sql import to_sql

        require_choice("dialect", dialect, SqlDialect)
        require_choice("unseen", unseen, Unseen)
        keep = [keep] if isinstance(keep, str) else keep
        return to_sql(self._exported(inverse, as_, ignore), dialect, table, keep, inverse, unseen)

    def to_onnx(
        self,
        *,
        inverse: bool = False,
        as_: Mapping[str, str] | None = None,
        dtype: Dtype = "float64",
        ignore: str | Sequence[str] = (),
    ) -> bytes:
        """An ONNX model that scales a matrix of this `dtype`, in the order of `columns`.

        It needs the `onnx` extra.

        >>> session = onnxruntime.InferenceSession(stats.to_onnx())
        >>> session.run(None, {"input": [[50.0, 3000.0]]})[0].tolist()
        [[2.0, 0.0]]
        """
        with needs_extra("onnx"):
            from normcli.jobs.exports.onnx import to_onnx
        require_choice("dtype", dtype, Dtype)
        return to_onnx(self._exported(inverse, as_, ignore, dtype), inverse, dtype)

    def to_c(
        self,
        *,
        name: str = "scaler",
        inverse: bool = False,
        as_: Mapping[str, str] | None = None,
        ignore: str | Sequence[str] = (),
    ) -> str:
        """A C99 header whose function `NAME_apply` scales one row, in the order of `columns`.

        >>> "out[0] = ((v0 - 30.0) / 10.0);" in stats.to_c()
        True
        """
        from normcli.jobs.exports.c import to_c

        return to_c(self._exported(inverse, as_, ignore), name, inverse)

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Each column's `center` and `scale`, and its training statistics, as plain numbers.

        `(x - center) / scale` is the whole transform, so one that is not linear is refused. A list
        column has a list of each number.

        >>> stats.to_dict()["age"]["center"], stats.to_dict()["age"]["scale"]
        (30.0, 10.0)
        """
        from normcli.jobs.exports.flat import to_dict

        return to_dict(self._file)

    def _exported(
        self,
        inverse: bool,
        as_: Mapping[str, str] | None,
        ignore: str | Sequence[str],
        dtype: Dtype = "float64",
    ) -> StatsFile:
        from normcli.jobs.exports.precision import precision_findings
        from normcli.jobs.exports.symbols import exported

        stats = exported(self._file, Direction(inverse=inverse, as_=[*(as_ or {}).items()]))
        Ignore.of(ignore).enforce(list(precision_findings(stats, inverse, dtype)))
        return stats

    def to_recipe(self) -> str:
        """The columns, their methods and every option, as TOML for `fit(recipe=...)`.

        >>> stats.to_recipe().splitlines()[-3:]
        ['[columns]', 'age = "standard"', 'income = "standard"']
        """
        from normcli.jobs.recipes.writing import to_toml

        return to_toml(self._file)

    def to_html(self) -> str:
        """A self-contained page that pictures each column before and after scaling.

        It needs the `report` extra.

        >>> stats.to_html().startswith("<!doctype html>")
        True
        """
        with needs_extra("report"):
            from normcli.jobs.reports.page import stats_page
        return stats_page(self._file)


def _is_list_of_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and all(isinstance(one, Mapping) for one in source)


def report(stats: Stats, warn: Warn | None) -> None:
    """Give `warn` the findings of a fit or a merge that were not accepted."""
    if warn:
        warn(Ignore(stats.ignored).remaining(stats.warnings))


def load(path: Path) -> Stats:
    """Read and validate a stats file."""
    source = Source(os.fspath(path))
    file, content = current(source.path), read_bytes(source)
    return Stats(from_bytes(content, source.label), StatsOrigin.of(file, content))


def from_sklearn(fitted: Any, *, columns: Sequence[str] | None = None) -> Stats:
    """The transform of a fitted scikit-learn scaler, or of a pipeline of scalers and imputers.

    `columns` names its input columns in order, where it was fitted without names. The result has
    no statistics of the training data, so it cannot `check` or `merge`.

    >>> from sklearn.preprocessing import MinMaxScaler
    >>> normcli.from_sklearn(MinMaxScaler().fit(train)).apply(train).rows()
    [(0.0, 0.0), (1.0, 1.0)]
    """
    with needs_extra("sklearn"):
        from normcli.jobs.imports.pipelines import to_stats_file
    return Stats(to_stats_file(fitted, columns))
