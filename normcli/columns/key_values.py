"""The one rule on which spellings of a group key, such as 1 and 1.0, are the same key."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

from normcli.errors import quoted

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
_CLOCK = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}([0-9]{0,3}))?)?"
_MOMENT = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[t ]{_CLOCK}(?:z|[+-][0-9:]{{2,5}})?)?")
_TIME_OF_DAY = re.compile(_CLOCK)
_TYPED_FORM = re.compile(
    r"(?P<zero>-?0(?:\.0)?)|(?P<whole>-?[1-9][0-9]*(?:\.0)?)|(?P<boolean>true|false)"
    rf"|(?P<moment>{_MOMENT.pattern})|(?P<clock>{_CLOCK})|(?P<gap>nan|)",
    re.IGNORECASE,
)
_WORDS: dict[str, Hashable] = {"true": Decimal(1), "false": Decimal(0), "": None, "nan": None}


Key = tuple[str, ...]  # a text for each key column, which is empty for a missing cell


def describe(key: Key) -> str:
    return quoted(key[0]) if len(key) == 1 else json.dumps(key, ensure_ascii=False)


def key_value(text: str) -> Hashable:
    """An exact number, a time with its nanoseconds, None for a gap, or else the text itself.

    True and false are 1 and 0, as SQLite stores them. A date is its midnight.
    """
    plain = text.strip().lower()
    if plain in _WORDS and text != "Nan":  # which is a name, and no library's word for a gap
        return _WORDS[plain]
    if _NUMBER.fullmatch(plain):
        return Decimal(plain)
    for pattern, kind in ((_MOMENT, datetime), (_TIME_OF_DAY, time)):
        if found := pattern.fullmatch(plain):
            with suppress(ValueError):
                return kind.fromisoformat(plain.upper()), (found[1] or "").rstrip("0")
    return text


def key_identity(text: str) -> Hashable:
    """What two spellings share if, and only if, they are one key. Every verb groups by this.

    Spellings that a change of type gives, such as 1 and 1.0, or True and true, are one key. Padding
    is part of a key, so 07 and 7 are two, as are 1.10 and 1.1.
    """
    form = _TYPED_FORM.fullmatch(text)
    if not form:
        return text
    return text.removesuffix(".0") if form["whole"] else (form.lastgroup, key_value(text))


def shortest(spellings: Iterable[str]) -> str:
    """The spelling under which a key is stored."""
    return min(spellings, key=lambda text: (len(text), text))


def _grouped(texts: Iterable[str], by: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    spellings = defaultdict(list)
    for text in dict.fromkeys(texts):
        spellings[by(text)].append(text)
    return dict(spellings)


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For each text of one key column, the spelling under which its key is stored."""
    keys = _grouped(texts, key_identity).values()
    return {text: shortest(alike) if len(alike) > 1 else text for alike in keys for text in alike}


class TrainedSpellings:
    """The texts that one key column has in a stats file."""

    def __init__(
        self, keys: Iterable[Sequence[str]], others: Iterable[Sequence[str]], column: int
    ) -> None:
        """`others` are spellings that training had for some of the stored `keys`."""
        stored = dict.fromkeys(key[column] for key in keys)
        usual = {key_identity(text): text for text in stored}
        # Every text that training had, with the one under which its key is stored.
        texts = (key[column] for key in others)
        self.by_text = {text: usual.get(key_identity(text), text) for text in texts}
        self.by_text |= {text: text for text in stored}
        self.by_value = _grouped(stored, key_value)

    def find(self, text: str) -> str | None:
        """The stored text for a cell: by its spelling, else the only one with the same value.

        The second lets 7.0 find 07, which is what many programs make of it. If training had both
        07 and 7, it could be either, and finds none.
        """
        alike = self.by_value.get(key_value(text), [])
        return self.by_text.get(text, alike[0] if len(alike) == 1 else None)
