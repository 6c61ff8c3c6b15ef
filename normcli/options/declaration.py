"""How an option is declared: once, as a field of a record, with its kind, default, help and check.

The command line's flag, the recipe's key and the stored form all come from that field. In every
signature and record, None means that an option was not given.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, fields
from functools import cache
from typing import Any, NamedTuple, cast, get_args

from normcli.errors import UsageError, option, quoted


def require(holds: object, message: str) -> None:
    """Refuse options that make no sense."""
    if not holds:
        raise UsageError(message)


def require_choice(keyword: str, value: str | None, choices: Any) -> None:
    """Refuse a value that is neither None nor in `choices`, a `Literal` or a collection."""
    names = get_args(choices) or tuple(choices)
    message = f"{option(keyword)}: {quoted(str(value))} is not one of {', '.join(names)}"
    require(value is None or value in names, message)


class Kind(NamedTuple):
    """A type of value. Both functions raise `ValueError` or `TypeError` for any other."""

    noun: str  # as it follows "takes"
    convert: Callable[[Any], Any]  # from Python or a recipe, to the plain type that is stored
    parse: Callable[[str], Any] = str  # from a flag's text, to something that `convert` takes
    repeats: bool = False  # the flag may be given several times


def _is_truth(value: Any) -> bool:
    """Whether a value is Python's or NumPy's True or False."""
    return type(value).__name__ == "bool"


def _number(value: Any) -> float:
    if _is_truth(value) or not hasattr(value, "__float__"):
        raise TypeError
    return float(value)


def _integer(value: Any) -> int:
    if not _number(value).is_integer():
        raise ValueError
    return int(value)


def _pair(value: Any) -> tuple[float, float]:
    low, high = map(_number, value)
    return low, high


def _switch(value: Any) -> bool:
    return {False: False, True: True}[value]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return str(value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, str):
        raise TypeError
    return [_text(one) for one in value]


def _selectors(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [str(name) for name in value]


def _selector_sets(value: Any) -> list[list[str]]:
    """From a list of lists of selectors, or from a single such list."""
    is_one = isinstance(value, str) or (len(value) and all(isinstance(x, str) for x in value))
    return [_selectors(value)] if is_one else [_selectors(one) for one in value]


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


SWITCH = Kind("true or false", _switch)
INTEGER = Kind("a whole number", _integer, int)
NUMBER = Kind("a number", _number, float)
PAIR = Kind("two numbers, LOW,HIGH", _pair, lambda text: [*map(float, text.split(","))])
TEXT = Kind("text", _text)
TEXTS = Kind("a list of markers", _texts, repeats=True)
NUMBER_OR_WORD = Kind(
    "a word or a number", lambda x: x if isinstance(x, str) else _number(x), _number_or_word
)
SELECTORS = Kind("names of columns", _selectors, repeats=True)
SELECTOR_SETS = Kind("sets of columns", _selector_sets, lambda text: [text], repeats=True)


class Option(NamedTuple):
    """All that is known of one option but its keyword, which is the name of its field."""

    kind: Kind
    default: Any
    help: str
    metavar: str | None = None
    choices: Any = ()  # a `Literal`, a collection, or a function that lists a registry
    check: Callable[[Any], object] | None = None
    rule: str = ""  # what `check` asks, as it follows the option's name in an error
    per_column: bool = False  # the flag takes [COLUMN=]VALUE
    can_be_off: bool = False  # "none" and False take back what a recipe or a general option asks

    @property
    def names(self) -> tuple[str, ...]:
        """The values that it may have, if it is a choice."""
        choices = get_args(self.choices) or self.choices
        return tuple(choices() if callable(choices) else choices)

    def checked(self, keyword: str, value: Any) -> Any:
        """A given value in its plain type. Raises `UsageError` for one that cannot be used."""
        is_off = not value if _is_truth(value) else isinstance(value, str) and value == "none"
        if value is None or (self.can_be_off and is_off):
            return self.default
        try:
            plain = self.kind.convert(value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise self._wrong_kind(keyword, value) from None
        if self.choices:
            require_choice(keyword, plain, self.names)
        if self.check and not self.check(plain):
            word = f", not {quoted(plain)}" if isinstance(plain, str) else ""
            raise UsageError(f"{option(keyword)} {self.rule}{word}")
        return plain

    def parsed(self, keyword: str, text: str) -> Any:
        """A flag's text as a value that `checked` takes."""
        try:
            return text if self.can_be_off and text == "none" else self.kind.parse(text)
        except ValueError:
            raise self._wrong_kind(keyword, text) from None

    def _wrong_kind(self, keyword: str, value: Any) -> UsageError:
        if self.kind.repeats and isinstance(value, list) and len(value) == 1:
            [value] = value
        return UsageError(f"{option(keyword)} takes {self.kind.noun}, not {quoted(str(value))}")


def declare(kind: Kind, default: Any, help: str, metavar: str | None = None, **more: Any) -> Any:
    """The field of an `Options` dataclass. `more` has the other fields of `Option`."""
    declaration = Option(kind, default, help, metavar, **more)
    return field(default=default if kind is SWITCH else None, metadata={Option: declaration})


@cache
def declared(*records: Any) -> Mapping[str, Option]:
    """The options of some `Options` dataclasses, by keyword."""
    every = (one for record in records for one in fields(record))
    return {one.name: one.metadata[Option] for one in every if one.metadata}


class Options:
    """The base of a dataclass of declared options, which are checked and given their defaults."""

    def __post_init__(self) -> None:
        values = vars(self)
        for keyword, declaration in declared(cast(Any, type(self))).items():
            # A switch is on or off, so that pandas' header=None means that there is none.
            value = values[keyword]
            is_off = value is None and declaration.kind is SWITCH
            values[keyword] = declaration.checked(keyword, False if is_off else value)


def given(values: Mapping[str, Any], keywords: Iterable[str]) -> dict[str, Any]:
    """Those of the `keywords` that have a value other than None."""
    return {key: values[key] for key in keywords if values.get(key) is not None}
