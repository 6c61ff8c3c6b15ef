"""The SQL that finds each row's group, or a category's level, by the rule that `apply` follows.

A cell matches the trained key with the same text, or else the one trained key with the same
value. Each way to match is a join to a list of distinct entries, so no row is multiplied.
"""

from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from normcli.columns.key_values import TrainedSpellings
from normcli.jobs.exports.sql_dialects import Engine
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.model import Groups

_MIDNIGHT = "0000-00-00 00:00:00.000000000"
_DIGITS = "'0123456789'"


def key_columns(names: Sequence[str], dialect: Engine) -> list[str]:
    """Select-list entries with the text of each of these keys and categories of the table `t`."""
    return [
        f"{_cell_text(f't.{dialect.identifier(name)}', dialect)} AS normcli_key{i}"
        for i, name in enumerate(names)
    ]


def _as_float(cell: str, text: str, dialect: Engine) -> str:
    return f"CASE WHEN {text} IS NULL THEN {dialect.float_key.format(cell)} END"


def level_number(name: str, key: int, category: Category, dialect: Engine) -> str:
    """SQL for the number of a row's level, or -1. `key` is its place among the `key_columns`.

    It joins nothing, since SQLite allows only 64 tables.
    """
    cell, text = f"t.{dialect.identifier(name)}", f"t.normcli_key{key}"
    probes = text, _canonical_sql(text), _as_float(cell, text, dialect)
    matches = []
    for probe, lookup in zip(probes, _lookups(category.trained_spellings, dialect)):
        cases = (
            f"WHEN {entry} THEN {category.number_of(level)}" for entry, level in lookup.items()
        )
        matches += [f"CASE {probe} {' '.join(cases)} END"] if lookup else []
    return f"COALESCE({', '.join(matches)}, -1)"


def level_label(name: str, category: Category, dialect: Engine) -> str:
    """SQL for the label that a category's encoded columns stand for, or NULL if for none."""
    cells = [
        dialect.number.format(f"t.{dialect.identifier(one)}") for one in category.output_names(name)
    ]
    cases = []
    for number, label in enumerate(category.labels[:-1]):
        test = (
            f"{cells[0]} = {number}" if category.encoding == "ordinal" else f"{cells[number]} = 1"
        )
        literal = dialect.string(label) if isinstance(label, str) else repr(label).upper()
        cases.append(f"{test} THEN {'NULL' if label is None else literal}")
    return _case(cases)


def join_groups(
    groups: Groups, parameters: Mapping[str, Sequence[str]], dialect: Engine
) -> tuple[list[str], str]:
    """The lists for a WITH clause, and the joins that give each row of `t` its group `g`.

    `g` has the group's number `n` and its parameters, and is NULL for an unseen group.
    """
    tables, joins, conditions, key_numbers = [], [], [], []
    for i, name in enumerate(groups.by):
        numbers = {text: n for n, text in enumerate(dict.fromkeys(key[i] for key in groups.keys))}
        cell, text = f"t.{dialect.identifier(name)}", f"t.normcli_key{i}"
        as_float = _as_float(cell, text, dialect)
        as_value = f"CASE WHEN by_text{i}.n IS NULL THEN {_canonical_sql(text)} END"
        spellings = TrainedSpellings(groups.keys, groups.spellings, i)
        texts, values, floats = _lookups(spellings, dialect)
        found = []
        for alias, probe, lookup in (
            (f"by_text{i}", text, texts),
            (f"by_value{i}", as_value, values),
            (f"by_float{i}", as_float, floats),
        ):
            if lookup:
                rows = [[entry, str(numbers[key])] for entry, key in lookup.items()]
                tables.append(_values(f"normcli_{alias}", ["entry", "n"], rows))
                joins.append(f"normcli_{alias} AS {alias} ON {alias}.entry = {probe}")
                found.append(f"{alias}.n")
        conditions.append(f"g.k{i} = COALESCE({', '.join(found)}, -1)")
        key_numbers.append([numbers[key[i]] for key in groups.keys])
    rows = [
        [*map(str, (n, *key)), *(literals[n] for literals in parameters.values())]
        for n, key in enumerate(zip(*key_numbers))
    ]
    names = ["n", *(f"k{i}" for i in range(len(groups.by))), *parameters]
    tables.append(_values("normcli_groups", names, rows))
    joins.append(f"normcli_groups AS g ON {' AND '.join(conditions)}")
    return tables, "".join(f"\n  LEFT JOIN {join}" for join in joins)


def _values(name: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    body = ",\n  ".join(f"({', '.join(row)})" for row in rows)
    return f"{name} ({', '.join(columns)}) AS (VALUES\n  {body}\n)"


def _lookups(spellings: TrainedSpellings, dialect: Engine) -> list[dict[str, str]]:
    """The trained key that each SQL literal matches: by text, by canonical text and by float."""
    by_value = spellings.by_value
    values = {_canonical(value): keys[0] for value, keys in by_value.items() if len(keys) == 1}
    numbers = [float(value) for value in by_value if isinstance(value, Decimal)]
    # SQL takes -0.0 for 0.0, so a negative zero is matched by its text.
    doubles = pl.Series([number or 0.0 for number in numbers], dtype=pl.Float64)
    floats = {
        dialect.literal(double): key
        for double, text in zip(doubles, doubles.cast(pl.String))
        if (key := spellings.find(text)) is not None
    }
    return [
        {dialect.string(text): key for text, key in spellings.by_text.items()},
        {dialect.string(text): key for text, key in values.items() if text is not None},
        floats,
    ]


def _cell_text(cell: str, dialect: Engine) -> str:
    """SQL for the text that `apply` gives a cell, or NULL for a float that is matched as one.

    Engines print floats each in their own way, and SQLite drops digits.
    """
    text = dialect.text.format(cell)
    special_float = (
        f"CASE replace(lower({text}), 'infinity', 'inf') WHEN 'nan' THEN 'NaN' "
        "WHEN '-nan' THEN 'NaN' WHEN 'inf' THEN 'inf' WHEN '-inf' THEN '-inf' "
        "WHEN '-0' THEN '-0.0' WHEN '-0.0' THEN '-0.0' END"
    )
    cases = [f"{cell} IS NULL THEN ''", f"{dialect.is_float.format(cell)} THEN {special_float}"]
    if dialect.is_timestamp:
        microseconds = f"{text} || substr('{_MIDNIGHT[:-3]}', length({text}) + 1)"
        cases.append(f"{dialect.is_timestamp.format(cell)} THEN {microseconds}")
    return dialect.text.format(_case(cases, text))


def _case(cases: Sequence[str], otherwise: str = "NULL") -> str:
    return "CASE" + "".join(f"\n    WHEN {case}" for case in cases) + f"\n    ELSE {otherwise} END"


def _canonical(value: Hashable) -> str | None:
    """The text that `_canonical_sql` makes of a value's spellings, or None if it makes none."""
    match value:
        case None:
            return ""
        case Decimal():
            whole, _, fraction = f"{value.copy_abs():f}".partition(".")
            return "-" * (value < 0) + f"{whole}.{fraction}".strip("0")
        case (datetime(tzinfo=None) as moment, str(nanoseconds)):
            return moment.isoformat(" ", "microseconds") + nanoseconds.ljust(3, "0")
        case (datetime(microsecond=0) as moment, "") if 1 < moment.year < 9999:
            return str(moment.astimezone(UTC)).removesuffix(":00")
    return None


def _canonical_sql(text: str) -> str:
    """SQL that gives the spellings of one value one text, and NULL for any that it does not know.

    A number keeps its point and loses its outer zeros. A date or time is filled to nanoseconds.
    """
    plain = f"lower(trim({text}))"
    unsigned = f"substr({plain}, CASE WHEN substr({plain}, 1, 1) IN ('+', '-') THEN 2 ELSE 1 END)"
    is_number = f"trim({unsigned}, {_DIGITS}) IN ('', '.') AND {unsigned} NOT IN ('', '.')"
    sign = f"CASE WHEN {plain} LIKE '-%' AND trim({plain}, '-0.') <> '' THEN '-' ELSE '' END"
    point = f"CASE WHEN {plain} LIKE '%.%' THEN '' ELSE '.' END"
    whole_fields = f"(length({plain}) IN (10, 16, 19) OR length({plain}) > 20)"
    filled = f"replace({plain}, 't', ' ') || substr('{_MIDNIGHT}', length({plain}) + 1)"
    return _case(
        [
            f"{plain} IN ('', 'nan') AND {text} <> 'Nan' THEN ''",
            f"{plain} = 'true' THEN '1.'",
            f"{plain} = 'false' THEN '.'",
            f"{is_number}\n      THEN {sign} || trim({unsigned} || {point}, '0')",
            f"{plain} LIKE '____-__-__ __:__:__+00' THEN {plain}",
            f"{plain} LIKE '____-__-__%' AND {whole_fields}\n      THEN {filled}",
        ]
    )
