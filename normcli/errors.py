"""What normcli tells its caller: errors that stop a run, and findings that do not."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class NormError(ValueError):
    """A failure whose message names the cause and the way out."""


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

    def __str__(self) -> str:
        return self.message if self.column is None else f"{shown(self.column)}: {self.message}"


Warn = Callable[[list[Finding]], None]


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shown(name: str) -> str:
    return printable(name) or "(unnamed)"


def quoted(text: str) -> str:
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(names: Iterable[str], most: int = 5) -> str:
    every = list(names)
    return ", ".join(map(shown, every[:most])) + (", ..." if len(every) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def flag(option: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    return f"{option} {shlex.quote(value)}"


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
