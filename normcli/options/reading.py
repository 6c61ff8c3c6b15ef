"""The options that say how a table is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from normcli.errors import UsageError, option, quoted
from normcli.options.declaration import (
    INTEGER,
    SWITCH,
    TEXT,
    TEXTS,
    Options,
    declare,
    declared,
    require,
)
from normcli.options.formats import FORMATS

OnInvalid = Literal["error", "missing"]
WHITESPACE = "whitespace"  # as a separator: any run of spaces and tabs


def _lines(help: str) -> Any:
    return declare(INTEGER, None, help, "N", check=lambda n: n >= 0, rule="cannot be negative")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How to read a table. What is not given comes from a recipe, or else from the file."""

    format: str | None = declare(
        TEXT, None, "The input's format. Default: by content and extension.", choices=FORMATS
    )
    sheet: str | None = declare(
        TEXT, None, "The sheet of an Excel workbook. Default: the only one with data.", "NAME"
    )
    separator: str | None = declare(
        TEXT._replace(parse=lambda text: "\t" if text == "\\t" else text),
        None,
        "The field separator; \\t is a tab, and whitespace any run of spaces and tabs. "
        "Default: from the file.",
        "CHAR",
        check=lambda mark: mark == WHITESPACE or (len(mark.encode()) == 1 and mark not in '"\r\n'),
        rule=f"takes one ASCII character, such as ';' or '\\t', or the word {WHITESPACE}",
    )
    decimal_comma: bool = declare(SWITCH, False, "Read 1,5 as one and a half.")
    thousands: str | None = declare(
        TEXT,
        None,
        "The mark that groups digits.",
        "CHAR",
        check=lambda mark: len(mark) == 1 and not mark.isalnum() and mark not in "+-",
        rule="takes one character, such as ',' or ' '",
    )
    skip_rows: int | None = _lines("Skip N lines above the header.")
    header: bool = declare(
        SWITCH, True, "The first row is data; columns are column_1, column_2, ..."
    )
    encoding: str = declare(TEXT, "utf-8", "The input's text encoding.", "NAME")
    na: Sequence[str] = declare(
        TEXTS, (), "One more marker of a missing value, such as -200.", "TOKEN"
    )
    on_invalid: OnInvalid = declare(
        TEXT, "error", "What an unusable cell in a numeric column becomes.", choices=OnInvalid
    )
    keep_empty_rows: bool = declare(
        SWITCH, False, "Read a row of bare separators as missing values."
    )
    skip_after_header: int | None = _lines("Skip N lines, such as units, below the header.")
    skip_footer: int | None = _lines("Skip the last N lines.")

    # The texts that overrule a recipe even where they are the default.
    _given: ClassVar[Sequence[str]] = ()
    inherited: ClassVar[Sequence[str]] = ()  # from a recipe, whose file may have had another format

    def __post_init__(self) -> None:
        texts = [key for key, value in vars(self).items() if isinstance(value, str)]
        super().__post_init__()
        vars(self).update(_given=texts, na=tuple(self.na))
        require(
            self.header or not self.skip_after_header,
            f"{option('skip_after_header')} needs a header; with {option('header', False)}, "
            f"use {option('skip_rows')}",
        )
        require(
            self.thousands != "," or not self.decimal_comma,
            "a comma cannot mark both thousands and decimals; "
            f"drop {option('thousands')} or {option('decimal_comma', True)}",
        )
        try:
            "".encode(self.encoding)
        except LookupError:
            message = f"{option('encoding')}: {quoted(self.encoding)} is not known"
            raise UsageError(message) from None

    def overruling(self, recipe: "ReadOptions") -> "ReadOptions":
        """A recipe's options, but for those that are given here. The markers of both count."""
        texts: dict[str, Any] = {key: getattr(self, key) for key in self._given}
        given = given_flags(self) | texts
        joint = replace(recipe, **given, na=[*recipe.na, *self.na])
        vars(joint)["inherited"] = sorted(given_flags(recipe).keys() - given)
        return joint


def given_flags(options: ReadOptions) -> dict[str, Any]:
    """The read options that do not have their default, apart from the missing markers."""
    return {
        keyword: value
        for keyword, declaration in declared(ReadOptions).items()
        if (value := getattr(options, keyword)) != declaration.default and keyword != "na"
    }
