"""The recipe of a stats file."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from normcli.errors import as_flags, option
from normcli.jobs.fitting.column_options import USUAL, ColumnOptions, Layer, resolve
from normcli.options.fitting import QUARTILES
from normcli.options.methods import UNSCALED
from normcli.scaling.stats.model import StatsFile

_HEADING = as_flags(f"# Edit this, and use it with: normcli fit DATA {option('recipe', 'FILE')}")


def to_toml(stats: StatsFile) -> str:
    """Every option in its general form, and then each column with what is particular to it."""
    stats.require_statistics("make a recipe")
    columns = stats.numeric
    options = {n: ColumnOptions(c.method, c.before, c.after).values() for n, c in columns.items()}
    usual = [options[name] for name, c in stats.features.items() if c.method != UNSCALED] or [USUAL]
    general = {
        key: Counter(of_column[key] for of_column in usual).most_common(1)[0][0]
        for key in USUAL
        if key != "method"
    }
    entries = {}
    for name, of_column in options.items():
        method = {"method": of_column["method"]}
        implied = resolve([Layer(general, {0: method})], 0, columns[name].target)
        particular = {key: value for key, value in of_column.items() if value != implied[key]}
        entries[name] = method | particular if particular else of_column["method"]
    top = {
        "by": stats.by,
        "target": [name for name, one in (columns | stats.categories).items() if one.target],
        "where": stats.where,
        "first": stats.first,
        "together": stats.together,
        "weights": stats.weights,
        "exclude": stats.excluded,
        "ignore": stats.ignore,
        **general,
        **vars(stats.options),
    }
    if top["quantile_range"] == QUARTILES and not stats.uses("robust-minmax"):
        top["quantile_range"] = None  # so that a column which is given that method gets its own
    if any(column.before.indicator for column in columns.values()):
        top["indicators"] = list(stats.indicators)
    read = stats.reading.options()
    lines = [_HEADING, *_pairs(top), *["", "[read]"] * bool(read), *_pairs(read)]
    encoded = {n: {"encoding": c.encoding, "levels": c.levels} for n, c in stats.encoded.items()}
    lines += ["", "[categories]", *_pairs(encoded)]
    return "\n".join([*lines, "", "[columns]", *_pairs(entries), ""])


def _pairs(table: Mapping[str, Any]) -> list[str]:
    keys = (key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key) for key in table)
    return [f"{key} = {_value(value)}" for key, value in zip(keys, table.values())]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    # TOML writes these as JSON does. Escaping keeps a name from steering a terminal.
    text = json.dumps("none" if value is None else value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)
