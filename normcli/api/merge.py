"""`merge`: stats files in, one out, also onto one of them while other runs do the same."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from normcli.api.stats import Path, Stats, load, report
from normcli.errors import Warn
from normcli.findings import Ignore
from normcli.scaling.stats.file import to_bytes
from normcli.storage import s3
from normcli.storage.locking import LockingUnsupported, locked
from normcli.storage.output import write_bytes
from normcli.storage.sources import Source


def merge(
    first: Stats | Path,
    /,
    *others: Stats | Path,
    output: Path | None = None,
    skip_done: bool = False,
    ignore: str | Sequence[str] = (),
    warn: Warn | None = None,
) -> Stats:
    """Combine fits of shards or days, given as `Stats` or as stats files, without their data.

    Moments come out as from one fit of all the data. Quantiles are marked approximate. A fit that
    another one holds already is a stop, and `skip_done` leaves it out. `output` and `warn` are as
    for `fit`. If the output is also an input, runs at the same time take turns.

    >>> halves = [normcli.fit(half) for half in (train.head(1), train.tail(1))]
    >>> normcli.merge(*halves).summary()["center"].to_list()
    [30.0, 3000.0]
    """
    from normcli.jobs.merging import merge as merging
    from normcli.jobs.merging.parts import without_repeats

    path, given = None if output is None else os.fspath(output), [first, *others]
    labels = [
        f"argument {number}" if isinstance(one, Stats) else Source(os.fspath(one)).label
        for number, one in enumerate(given, 1)
    ]
    # The others come first: one may be a pipe from a long fit, which no run should wait for.
    fits = [one if isinstance(one, Stats) or _is_output(one, path) else load(one) for one in given]
    with ExitStack() as stack:
        if path and not s3.is_s3(path) and any(_is_output(one, path) for one in fits):
            with suppress(LockingUnsupported):  # a change is still noticed as the file is replaced
                stack.enter_context(locked(path, wait=True))
        loaded = [one if isinstance(one, Stats) else load(one) for one in fits]
        earlier = next((one for one in loaded if _is_output(one, path)), None)
        files = [one._file for one in loaded]
        new, repeats = without_repeats(files, labels, skip_done)
        file = merging.merge([files[n] for n in new], [labels[n] for n in new], Ignore.of(ignore))
        Ignore.of(ignore).enforce(repeats)
        if earlier and file is earlier._file:  # writing it again would outdate all that it scaled
            return earlier
        report(merged := Stats(file), warn)
        if path is not None:
            write_bytes(path, to_bytes(file), earlier._origin.file if earlier else None)
        return merged


def _is_output(fit: Stats | Path, output: str | None) -> bool:
    """Whether a fit is the file that will be written, or was read from it. It goes by the name,
    since another run may be replacing the file."""
    file = fit._origin.file if isinstance(fit, Stats) else Source(os.fspath(fit))
    if file is None or output is None or "-" in (output, file.path):
        return False
    return os.path.realpath(file.path) == os.path.realpath(output)
