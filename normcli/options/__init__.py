"""Every option with its default, help and check. Nothing heavy is imported, for a quick --help."""

from normcli.options.declaration import require, require_choice
from normcli.options.fitting import (
    AfterMethod,
    BeforeMethod,
    Encoding,
    FillWith,
    MethodSettings,
    PerColumn,
    Request,
    SquashKind,
)
from normcli.options.reading import WHITESPACE, ReadOptions, given_flags
from normcli.options.writing import Dtype, SqlDialect, Unseen, WriteOptions

__all__ = [
    "WHITESPACE",
    "AfterMethod",
    "BeforeMethod",
    "Dtype",
    "Encoding",
    "FillWith",
    "MethodSettings",
    "PerColumn",
    "ReadOptions",
    "Request",
    "SqlDialect",
    "SquashKind",
    "Unseen",
    "WriteOptions",
    "given_flags",
    "require",
    "require_choice",
]
