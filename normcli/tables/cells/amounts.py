"""Amounts as accountants write them: $1,200.00, ($300.00), 1,5%, 12 € and 300-."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from normcli.columns.styles import NumberStyle
from normcli.errors import DataError, quoted
from normcli.tables.cells import numbers

PERCENT = ("%", "‰")
_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|"
    "KES|KRW|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|"
    "UAH|USD|VND|ZAR"
)
# K€ and M$ are multiples, so only the letters of a country may stand beside a currency's sign.
_UNIT = (
    rf"[%‰]|{_CODES}|(?:US|CA|AU|NZ|HK|MX|NT|SG|CN|JP|[ACRS])?\p{{Sc}}(?:\s?(?:US|CA)\b)?|"
    r"(?:kr|Kr|S?Fr|Rs|Rp|руб|лв|грн)\.?|zł|Kč|Ft|lei|TL|RM|円|元|원"  # noqa: RUF001
)
_FIGURE = r"(?:[0-9](?:[0-9.,'\s]*[0-9])?|[.,][0-9]+)"
_OPEN, _CLOSE = r"[-+(\s]*", r"[-)\s]*"
_AMOUNT = (
    rf"^{_OPEN}(?:(?:{_UNIT}){_OPEN}{_FIGURE}|{_FIGURE}{_CLOSE}(?:{_UNIT})|"
    rf"\({_OPEN}{_FIGURE}|{_FIGURE}\s*-){_CLOSE}$"
)
# A spreadsheet's accounting format writes zero as a dash beside the currency.
_ZERO = rf"^(?:(?:{_UNIT})\s*-|-\s*(?:{_UNIT}))$"


class Amounts(NamedTuple):
    """Each cell's number as plain text, and its unit. Both are null where it is no amount."""

    figures: pl.Series
    units: pl.Series  # a currency or a percent sign; empty for (300) and 300-


def is_amount(cell: pl.Expr) -> pl.Expr:
    """Whether a cell without outer spaces is written as an amount. It is a quick, rough test."""
    return cell.str.contains(f"{_AMOUNT}|{_ZERO}")


def split(cells: pl.Series) -> Amounts:
    """Take the unit and the accountant's minus off each cell that has one of them."""
    cell, signs = pl.col("cell"), pl.col("signs")
    whole = r"([0-9])[.,]-{1,2}"  # 12,- is twelve, and not minus twelve
    tidy = cell.str.strip_chars().str.replace_many(list("\u2212\u2013\u2014\u2019"), list("---'"))
    bare = cell.str.replace(_UNIT, "")
    sign = signs.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None)
    figure = bare.str.replace_all(r"^[-+(\s]+|[-)\s]+$", "")
    # Between digits, a space or an apostrophe can only group them.
    grouped = figure.str.contains(r"^[0-9]{1,3}(['\s][0-9]{3})+([.,][0-9]+)?$")
    figure = pl.when(grouped).then(figure.str.replace_all(r"['\s]", "")).otherwise(figure)
    found = (
        cells.to_frame("cell")
        .with_columns(tidy.str.replace(whole, "${1}"))
        .with_columns(
            pl.when(cell.str.contains(_ZERO)).then(cell.str.replace("-", "0")).otherwise(cell)
        )
        .with_columns(pl.when(cell.str.contains(_AMOUNT)).then(cell))
        .with_columns(signs=cell.str.replace_all(r"[^-+()]+", ""))
        .select(
            figure=sign + figure,
            unit=pl.when(sign.is_not_null()).then(cell.str.extract(_UNIT, 0).fill_null("")),
        )
    )
    return Amounts(found["figure"], found["unit"])


def first_unit(cells: pl.Series) -> str:
    """The unit of the first amount that has one, or nothing."""
    units = split(cells.filter(cells.cast(pl.Float64, strict=False).is_null())).units
    return next(iter(units.filter(units != "")[:1]), "")


def without_units(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame | None:
    """The cells with each amount in the named columns as its figure, or None if there is none."""
    if not names or cells.is_empty():
        return None
    column = numbers.stacked(cells[name] for name in names)
    rest = (column.cast(pl.Float64, strict=False).is_null() & column.is_not_null()).arg_true()
    figures = split(column.gather(rest)).figures if len(rest) else column[:0]
    if not figures.count():
        return None
    column = column.scatter(rest.filter(figures.is_not_null()), figures.drop_nulls())
    height = cells.height
    return cells.with_columns(
        column.slice(at * height, height).alias(n) for at, n in enumerate(names)
    )


def values(amounts: Amounts, style: NumberStyle) -> pl.Series:
    """The amounts as numbers, or null where the marks of one do not fit the style."""
    figures = amounts.figures
    if style.thousands:
        return numbers.parse(figures, style, ())[0]
    # The file shows no marks, or both kinds, so each amount must speak for itself. Money seldom
    # has three decimals, so 1.200 € is in doubt where a bare 1.200 would be taken for a fraction.
    points, commas = (numbers.parse(figures, NumberStyle(*m), ())[0] for m in (".,", ",."))
    doubtful = figures.str.contains(numbers.DOUBTFUL % "[.,]")
    if style.decimal == ".":
        doubtful &= ~amounts.units.is_in(PERCENT) | figures.str.contains(",")
    return points.fill_null(commas).set(doubtful.fill_null(False), None)


def add_units(units: dict[str, str], more: Mapping[str, str], where: str) -> None:
    """Add the units of some columns' amounts to those that other files have shown."""
    for name, unit in more.items():
        if unit and units.get(name) and units[name] != unit:
            raise DataError(
                f"{where}: column {quoted(name)} is in {quoted(units[name])} in one and in "
                f"{quoted(unit)} in another; convert it to one unit"
            )
        units[name] = units.get(name) or unit
