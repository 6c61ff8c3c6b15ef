"""What normcli tells its caller: errors and findings, as data whose text is made last.

A message is a template. `option(...)`, `MEND` and `PLACE` stand in it for what is spelled only
when it is shown: as flags by the command line, and as keyword arguments in Python.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

# No text that is decoded from a file, a library or the command line can hold a lone high surrogate.
_MARK, MEND, PLACE = "\ud800", "\ud801", "\ud802"
_MARKED_OPTION = re.compile(rf"{_MARK}(\w+)=(.*?){_MARK}")
_FLAGS = {
    "columns": "-c",
    "exclude": "-x",
    "method": "-m",
    "output": "-o",
    "format": "--from",
    "as_": "--as",
}
_READ_OPTIONS = (
    "format", "separator", "decimal_comma", "thousands", "skip_rows", "header", "encoding", "na",
    "on_invalid", "keep_empty_rows", "skip_after_header", "skip_footer", "sheet",
)  # fmt: skip

Mend = Mapping[str, Any]  # options by keyword, with values as `option` takes them
Level = Literal["warning", "stop"]


class Place(NamedTuple):
    """Where something was seen: a file or a frame, and perhaps a line or row, counted from 1."""

    source: str
    number: int | None = None
    unit: str = "line"

    def __str__(self) -> str:
        within = "" if self.number is None else f"{self.unit} {self.number}"
        return ", ".join(filter(None, [self.source, within]))


class Hint(NamedTuple):
    """A way out that has been tried: a part of a message, and the options that it names."""

    text: str
    mend: Mend

    def __str__(self) -> str:
        return self.text


def option(keyword: str, value: Any = None) -> str:
    """An option inside a message, by its Python keyword and perhaps with a value.

    A list stands for a repeated flag, and a dict for `COLUMN=VALUE`.
    """
    return f"{_MARK}{keyword}={json.dumps(value)}{_MARK}"


def options(mend: Mend) -> str:
    """Several options side by side, inside a message."""
    return " ".join(option(keyword, value) for keyword, value in mend.items())


def _filled(template: str, place: Place | None, mend: Mend) -> str:
    if MEND in template:
        template = template.replace(MEND, options(mend))
    return template.replace(PLACE, str(place))


def shell_word(text: str) -> str:
    """Text as one word of a shell command, on one line and with no control character."""
    if text.isprintable():
        return shlex.quote(text)
    plain = text.encode(errors="surrogateescape")
    escaped = (chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\{b:03o}" for b in plain)
    return f"$'{''.join(escaped)}'"


def flags_for(keyword: str, value: Any) -> list[str]:
    """An option as flags that can be pasted into a shell, each with its value."""
    name = _FLAGS.get(keyword) or f"--{'no-' * (value is False)}{keyword.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [name]
    if isinstance(value, dict):
        value = [f"{column}={one}" for column, one in value.items()]
    if keyword == "separator":
        value = value.replace("\t", "\\t")
    texts = map(str, value if isinstance(value, list) else [value])
    # A value that looks like a flag needs the equals sign, and all numbers for --na look alike.
    joined = () if name[1] != "-" else tuple("-0123456789" if keyword == "na" else "-")
    return [f"{name}{'=' if x.startswith(joined) else ' '}{shell_word(x)}" for x in texts]


def mend_flags(mend: Mend) -> str:
    """Several options as flags that can be pasted into a shell."""
    return " ".join([flag for option in mend.items() for flag in flags_for(*option)])


def text_and_flags(message: str) -> list[str]:
    """A message in pieces: text at the even places, and a flag with its value at the odd ones."""
    parts = _MARKED_OPTION.split(message)
    pieces = parts[:1]
    for keyword, value, text in zip(parts[1::3], parts[2::3], parts[3::3]):
        for flag in flags_for(keyword, json.loads(value)):
            pieces += [flag, " "]
        pieces[-1] = text
    return pieces


def as_flags(message: str) -> str:
    """A message with its options spelled so that they can be pasted into a shell."""
    return "".join(text_and_flags(message))


def _as_keyword(found: re.Match[str]) -> str:
    keyword, value = found[1], json.loads(found[2])
    if keyword in _READ_OPTIONS:
        return f"ReadOptions({keyword}={'...' if value is None else repr(value)})"
    if value is None:
        return keyword if found.string.startswith(":", found.end()) else f"{keyword}="
    return f"{keyword}={value!r}"


class NormError(ValueError):
    """A failure whose message names the cause and the way out.

    `place` and `mend` hold those as data where they are known. `code` is that of a stop.
    """

    def __init__(
        self,
        template: str = "",
        *,
        place: Place | None = None,
        mend: Mend | None = None,
        code: str | None = None,
    ) -> None:
        self.template, self.place, self.mend, self.code = str(template), place, mend or {}, code
        spelled = _MARKED_OPTION.sub(_as_keyword, message_of(self))
        super().__init__(spelled.replace(") ReadOptions(", ", "))  # options side by side


def message_of(error: BaseException) -> str:
    """An error's message with its options still unspelled, for `as_flags` or another error."""
    if isinstance(error, NormError):
        return _filled(error.template, error.place, error.mend)
    return str(error)


class DataError(NormError):
    """Bad data, or a file that cannot be read or written."""


class Contradiction(DataError):
    """A later row is not what the first rows made of its column."""


class FailedInputs(DataError):
    """Some inputs of a run failed, and the others were done. `errors` has each failed one's."""

    def __init__(self, template: str = "", errors: Iterable[NormError] = ()) -> None:
        self.errors = list(errors)
        first = self.errors[0] if self.errors else NormError()
        super().__init__(template, place=first.place, mend=first.mend, code=first.code)


class UsageError(NormError):
    """Options that make no sense, alone or together."""


class NormWarning(UserWarning):
    """How the Python API reports a finding when it is given no `warn` function."""


@dataclass(frozen=True)
class Finding:
    """Something odd in one column or (None) in the whole table, under a stable code.

    A "stop" fails the run unless its code is ignored. `mend` has the options that would mend it.
    The `message` is given as a template, which is kept, and is spelled with flags.
    """

    code: str
    message: str
    column: str | None = None
    _: KW_ONLY
    level: Level = field(default="warning", compare=False)
    place: Place | None = field(default=None, compare=False)
    mend: Mend = field(default_factory=dict, compare=False)
    template: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        template = self.template or self.message
        message = as_flags(template).replace(MEND, mend_flags(self.mend))
        message = message.replace(PLACE, str(self.place))
        vars(self).update(template=template, message=message)

    @property
    def heading(self) -> str:
        """What goes before the message where the finding stands alone: its column, if any."""
        return "" if self.column is None else f"{shown(self.column)}: "

    @property
    def unspelled(self) -> str:
        """The message with its options still unspelled."""
        return _filled(self.template, self.place, self.mend)

    def __str__(self) -> str:
        return self.heading + self.message


Warn = Callable[[list[Finding]], None]
# Called with the bytes read so far, and with their total where that is known.
Progress = Callable[[int, int | None], None]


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
