"""Reading a recipe, from TOML or from a stats file."""

import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from normcli.columns.cells import key_text
from normcli.columns.key_values import key_identity
from normcli.columns.names import nearest
from normcli.errors import DataError, UsageError, message_of, printable, quoted
from normcli.jobs.recipes.writing import to_toml
from normcli.options import ReadOptions, Request, require
from normcli.options.declaration import SELECTORS, declared
from normcli.options.fitting import COLUMN_OPTIONS, FIT_OPTIONS
from normcli.scaling.stats.file import from_bytes, read_bytes
from normcli.storage.sources import Source


def read_recipe(source: Source) -> Request:
    data = read_bytes(source)
    if data.lstrip().startswith(b"{"):
        return from_toml(to_toml(from_bytes(data, source.label)), source.label)
    try:
        return from_toml(data.decode("utf-8-sig"), source.label)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise DataError(
            f"{source.label}: not a recipe in TOML, or a damaged one ({printable(str(error))})"
        ) from None


def from_toml(text: str, label: str) -> Request:
    try:
        return _recipe(tomllib.loads(text))
    except UsageError as error:
        raise UsageError(f"{label}: {message_of(error)}") from None


def _recipe(document: dict[str, Any]) -> Request:
    top = _table(document, [*FIT_OPTIONS, "read", "indicators"], "")
    columns = top.pop("columns", {})
    top["categories"], top["levels"] = _categories(top.pop("categories", {}))
    advice = 'add a line such as age = "standard" under [columns]'
    require(
        (columns or top["categories"]) and isinstance(columns, dict),
        f"it names no column; {advice}",
    )
    require("for_activation" not in top, "it takes the activation's method, under [columns]")
    per_column: dict[str, Any] = {
        key: {None: top.pop(key)} if key in top else {} for key in COLUMN_OPTIONS
    }
    for name, entry in columns.items():
        of_column = entry if isinstance(entry, dict) else {"method": entry}
        for key, value in _table(
            of_column, COLUMN_OPTIONS, f" for the column {quoted(name)}"
        ).items():
            per_column[key][name] = value
    read = _table(top.pop("read", {}), declared(ReadOptions), " under [read]")
    if "indicators" in top:
        marked = top["indicators"]
        require(isinstance(marked, list), "indicators takes a list of columns")
        top["indicators"] = SELECTORS.convert(marked)
    # TOML has no null.
    read = {key: None if value == "none" else value for key, value in read.items()}
    return Request.of(columns=list(columns), read=ReadOptions(**read), **top, **per_column)


def _categories(given: Any) -> tuple[dict[str | None, Any], dict[str, list[str]]]:
    """The encodings by selector, and the levels of the columns that have some."""
    if not isinstance(given, dict):
        return {None: given}, {}
    encodings: dict[str | None, Any] = {}
    levels = {}
    for name, entry in given.items():
        entry = entry if isinstance(entry, dict) else {"encoding": entry}
        entry = _table(entry, ("encoding", "levels"), f" for the category {quoted(name)}")
        require("encoding" in entry, f"the category {quoted(name)} needs an encoding")
        encodings[name] = entry["encoding"]
        if (listed := entry.get("levels")) is not None:
            levels[name] = list(map(key_text, listed)) if isinstance(listed, list) else []
            is_distinct = len(set(map(key_identity, levels[name]))) == len(levels[name]) > 0
            require(is_distinct, f"the levels of {quoted(name)} must be a list, with each one once")
    return encodings, levels


def _table(table: Any, keys: Collection[str], where: str) -> dict[str, Any]:
    """A table of a recipe, which may have only these keys."""
    require(isinstance(table, Mapping), f"a table must stand{where}")
    for key in table:
        if key not in keys:
            raise UsageError(
                f"{quoted(key)} is not a key{where}; {nearest(key, list(keys), 'keys')}"
            )
    return dict(table)
