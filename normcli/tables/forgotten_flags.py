"""Recalling the layout flags of the training file, when a later file fails without them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from normcli.errors import DataError
from normcli.errors import options as spelled
from normcli.options import WHITESPACE, ReadOptions
from normcli.options.formats import DEFAULT_FORMAT, FORMATS
from normcli.storage.extensions import format_of
from normcli.tables.table import Data

_LAYOUT = ("separator", "skip_rows", "header", "skip_after_header", "skip_footer", "encoding")


@contextmanager
def recalling_layout(
    flags: Mapping[str, Any], data: Data, options: ReadOptions, scaled: bool
) -> Iterator[None]:
    """Add the layout among the fit's `flags` to an error on a file, unless it was all given."""
    try:
        yield
    except DataError as error:
        layout: Sequence[str] = _LAYOUT
        if scaled:  # of a file's layout, `apply` keeps only these two in what it writes
            layout = [key for key in ("separator", "header") if flags.get(key) != WHITESPACE]
        trained = {key: flags[key] for key in layout if key in flags}
        sources = data if isinstance(data, Sequence) else []
        forms = {one.label: FORMATS[format_of(one.path) or DEFAULT_FORMAT] for one in sources}
        form = forms.get(error.place.source) if error.place else None
        is_forgotten = any(getattr(options, key) != value for key, value in trained.items())
        if not form or form.binary or not is_forgotten:
            raise
        stop = "" if error.template.endswith("?") else "."
        message = f"{error.template}{stop} The training file was read with {spelled(trained)}"
        raise type(error)(message, place=error.place, mend=error.mend, code=error.code) from None
