"""Treating each input by itself, so that a bad one does not keep the others from being done."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from normcli.errors import DataError, Finding, NormError, Place, UsageError, message_of
from normcli.storage.sources import Source

T = TypeVar("T")


def outcome(work: Callable[[], T]) -> T | NormError:
    """The result of some work, or the error that it has ended in."""
    try:
        return work()
    except NormError as error:
        return error.with_traceback(None)  # which would keep the input's rows alive


def naming(source: Source, error: NormError) -> NormError:
    """The error as one of bad data, with a message that names the input."""
    message = message_of(error)
    message = message if source.label in message else f"{source.label}: {message}"
    place = error.place or Place(source.label)
    return DataError(message, place=place, mend=error.mend, code=error.code)


def in_input(source: Source, finding: Finding) -> Finding:
    """The finding with a message that names the input."""
    if source.label in finding.message:
        return finding
    return replace(finding, template=f"{finding.template} (in {source.label})")


def refuse_common_usage_error(errors: Sequence[NormError], inputs: int) -> None:
    """An option that suits none of the inputs is no fault of theirs."""
    if 0 < len(errors) == inputs and all(isinstance(error, UsageError) for error in errors):
        raise errors[0]
