"""What normcli tells its caller: errors that stop a run, and findings that do not."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

# No text that is decoded from a file, a library or the command line can hold a lone high surrogate.
_MARK = "\ud800"
_MARKED_OPTION = re.compile(rf"{_MARK}(\w+)=(.*?){_MARK}")
_FLAGS = {
    "columns": "-c",
    "exclude": "-x",
    "method": "-m",
    "output": "-o",
    "format": "--from",
    "as_": "--as",
}
# A flag and its value within a message, which no line break may split.
FLAG_IN_TEXT = re.compile(
    r"""(?<!\S)(?:(?:-[a-z]|--[a-z-]+) (?!-)|(?=-|'))(?:'[^']*'|"[^"]*"|\S)+"""
)
_READ_OPTIONS = (
    "format", "separator", "decimal_comma", "thousands", "skip_rows", "header", "encoding", "na",
    "on_invalid", "keep_empty_rows", "skip_after_header", "skip_footer",
)  # fmt: skip


def option(keyword: str, value: Any = None) -> str:
    """An option inside an error's message, by its Python keyword and perhaps with a value.

    The command line spells it as a flag, and Python as a keyword argument. A list stands for a
    repeated flag, and a dict for `COLUMN=VALUE`.
    """
    return f"{_MARK}{keyword}={json.dumps(value)}{_MARK}"


def as_flags(message: str) -> str:
    """A message with its options spelled so that they can be pasted into a shell."""
    return _MARKED_OPTION.sub(_as_flag, message)


def _as_flag(found: re.Match[str]) -> str:
    keyword, value = found[1], json.loads(found[2])
    name = _FLAGS.get(keyword, f"--{'no-' * (value is False)}{keyword.replace('_', '-')}")
    if value is None or isinstance(value, bool):
        return name
    if isinstance(value, dict):
        value = [f"{column}={one}" for column, one in value.items()]
    if keyword == "separator":
        value = value.replace("\t", "\\t")
    return " ".join(flag(name, str(one)) for one in (value if isinstance(value, list) else [value]))


def _as_keyword(found: re.Match[str]) -> str:
    keyword, value = found[1], json.loads(found[2])
    if keyword in _READ_OPTIONS:
        return f"ReadOptions({keyword}={'...' if value is None else repr(value)})"
    if value is None:
        return keyword if found.string.startswith(":", found.end()) else f"{keyword}="
    return f"{keyword}={value!r}"


class NormError(ValueError):
    """A failure whose message names the cause and the way out."""

    def __init__(self, message: str = "", *more: object) -> None:
        self._message = str(message)  # with its options still unspelled
        spelled = _MARKED_OPTION.sub(_as_keyword, self._message)
        super().__init__(spelled.replace(") ReadOptions(", ", "), *more)  # options side by side


def message_of(error: BaseException) -> str:
    """An error's message with its options still unspelled, for `as_flags` or another error."""
    return error._message if isinstance(error, NormError) else str(error)


class DataError(NormError):
    """Bad data, or a file that cannot be read or written."""


class UsageError(NormError):
    """Options that make no sense, alone or together."""


class NormWarning(UserWarning):
    """How the Python API reports a finding when it is given no `warn` function."""


@dataclass(frozen=True)
class Finding:
    """A warning with a stable code, about one column or (None) the whole table."""

    code: str
    message: str
    column: str | None = None

    def __post_init__(self) -> None:
        # A warning is stored in the stats file, and so has one spelling everywhere.
        object.__setattr__(self, "message", as_flags(self.message))

    def __str__(self) -> str:
        return self.message if self.column is None else f"{shown(self.column)}: {self.message}"


Warn = Callable[[list[Finding]], None]


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shown(name: str) -> str:
    """A column's name, safe to print."""
    return printable(name) or "(unnamed)"


def quoted(text: str) -> str:
    """A user's text in quotes, safe to print and cut to 60 characters."""
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(names: Iterable[str], most: int = 5) -> str:
    every = list(names)
    return ", ".join(map(shown, every[:most])) + (", ..." if len(every) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def flag(name: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    return f"{name}{'=' if value.startswith('-') and name[1] == '-' else ' '}{shlex.quote(value)}"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into its install line."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error.name} is not installed; run: pip install 'normcli[{extra}]' "
            f"(in a checkout: pip install '.[{extra}]')"
        ) from error
