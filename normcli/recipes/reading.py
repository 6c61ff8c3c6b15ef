"""Reading a recipe, from TOML or from a stats file."""

import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from normcli.columns.names import nearest
from normcli.errors import DataError, UsageError, message_of, printable, quoted
from normcli.methods.registry import AUTO, METHODS
from normcli.options import (
    After,
    Before,
    ReadOptions,
    Recipe,
    Settings,
    require_choice,
    require_values,
)
from normcli.recipes.writing import to_toml
from normcli.stats.file import from_bytes, read_bytes
from normcli.storage.sources import Source

# The keys of each kind of table, with the types of their values.
_COLUMN = {"method": str, **get_type_hints(Before), **get_type_hints(After)}
_CHOICES: dict[str, Any] = dict.fromkeys(
    ["by", "target", "exclude", "ignore", "indicators"], list[str]
)
_CHOICES |= {"together": list[list[str]]}
_SETTINGS, _READ = get_type_hints(Settings), get_type_hints(ReadOptions)
_TOP = {**_CHOICES, **_COLUMN, **_SETTINGS, "read": dict, "columns": dict}


def read_recipe(source: Source) -> Recipe:
    data = read_bytes(source)
    if data.lstrip().startswith(b"{"):
        return from_toml(to_toml(from_bytes(data, source.label)), source.label)
    try:
        return from_toml(data.decode("utf-8-sig"), source.label)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise DataError(
            f"{source.label}: not a recipe in TOML, or a damaged one ({printable(str(error))})"
        ) from None


def from_toml(text: str, label: str) -> Recipe:
    try:
        return _recipe(tomllib.loads(text))
    except UsageError as error:
        raise UsageError(f"{label}: {message_of(error)}") from None


def _recipe(document: dict[str, Any]) -> Recipe:
    top = _checked(document, _TOP, "")
    if not (columns := top.get("columns")):
        raise UsageError('it names no column; add a line such as age = "standard" under [columns]')
    per_column: dict[str, list[Any]] = {k: [(None, top[k])] if k in top else [] for k in _COLUMN}
    for name, entry in columns.items():
        given = entry if isinstance(entry, dict) else {"method": entry}
        for key, value in _checked(given, _COLUMN, f" for the column {quoted(name)}").items():
            per_column[key].append((name, value))
    for _, method in per_column["method"]:
        require_choice("method", method, [*METHODS, AUTO])
    require_values(per_column)
    return Recipe(
        columns=list(columns),
        per_column=per_column,
        settings=Settings(**{key: top[key] for key in _SETTINGS if key in top}),
        read=ReadOptions(**_checked(top.get("read", {}), _READ, " under [read]")),
        **{key: top[key] for key in _CHOICES if key in top},
    )


def _checked(table: Mapping[str, Any], types: Mapping[str, Any], where: str) -> dict[str, Any]:
    """A table's values in the types of their keys."""
    checked = {}
    for key, given in table.items():
        if key not in types:
            raise UsageError(
                f"{quoted(key)} is not a key{where}; {nearest(key, list(types), 'keys')}"
            )
        value = None if given == "none" and key != "method" else given  # TOML has no null
        try:
            checked[key] = _adapter(types[key]).validate_python(value)
        except ValidationError as error:
            why = ", or ".join(dict.fromkeys(found["msg"].lower() for found in error.errors()))
            raise UsageError(f"{key}{where} cannot be {printable(repr(given))}: {why}") from None
    return checked


_adapter = cache(TypeAdapter)
