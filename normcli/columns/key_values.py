"""The value that a group key's text stands for, so that 1 and 1.0 can be one group."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
_CLOCK = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}([0-9]{0,3}))?)?"
_MOMENT = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[t ]{_CLOCK}(?:z|[+-][0-9:]{{2,5}})?)?")
_TIME_OF_DAY = re.compile(_CLOCK)
_TYPED_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (r"-?(0|[1-9][0-9]*)(\.0)?", "true|false", _MOMENT.pattern, _CLOCK, "nan|")
]
_WORDS: dict[str, Hashable] = {"true": Decimal(1), "false": Decimal(0), "": None, "nan": None}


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


def by_value(trained: Iterable[str]) -> dict[Hashable, list[str]]:
    """The distinct spellings of each value."""
    spellings = defaultdict(list)
    for text in dict.fromkeys(trained):
        spellings[key_value(text)].append(text)
    return dict(spellings)


def usual_spellings(trained: Iterable[str]) -> dict[str, str]:
    """For each training key of one column, the text under which its group is stored.

    Spellings that a change of type gives, such as 1 and 1.0, are one group. Where a value is also
    spelled with padding, as in 07 or 1.10, the spelling is part of the key and all stay apart.
    """
    usual: dict[str, str] = {}
    for texts in by_value(trained).values():
        shortest = min(texts, key=lambda text: (len(text), text))
        usual |= {text: shortest if differ_by_type(texts) else text for text in texts}
    return usual


def differ_by_type(spellings: Sequence[str]) -> bool:
    """Whether a change of type explains these spellings of one value."""
    return any(all(map(form.fullmatch, spellings)) for form in _TYPED_FORMS)
