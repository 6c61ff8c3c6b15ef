"""The options that say how a result is written."""

from dataclasses import dataclass
from typing import Literal

from normcli.options.declaration import INTEGER, TEXT, Options, declare
from normcli.options.formats import written_formats

Dtype = Literal["float32", "float64"]
Unseen = Literal["error", "global"]
SqlDialect = Literal["duckdb", "postgres", "sqlite"]


@dataclass(frozen=True, kw_only=True)
class WriteOptions(Options):
    """How to write a table."""

    to: str | None = declare(
        TEXT,
        None,
        "The output's format. Default: by extension, else as the input.",
        choices=written_formats,
    )
    dtype: Dtype | None = declare(
        TEXT,
        None,
        "The type of scaled columns. Default: float64, but float32 stays.",
        choices=Dtype,
    )
    precision: int | None = declare(
        INTEGER,
        None,
        "Round scaled values to N decimals.",
        "N",
        check=lambda decimals: 0 <= decimals <= 30,
        rule="takes 0 to 30 decimals",
    )
