"""What a dataset's folder says about its files: which count, and which are held out."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from normcli.errors import DataError, shell_word
from normcli.storage.listing import Listing

_TRAINING = {"train", "training"}
_HELD_OUT = {"test", "testing", "val", "valid", "validation", "dev", "eval", "holdout"}


def with_listed_files(listing: Listing, read: Callable[[str], bytes]) -> Listing:
    """A listing without the caches and older shards that lie in a saved Hugging Face dataset."""
    files = listing.files
    for state in (path for path in listing.others if os.path.basename(path) == "state.json"):
        folder = state.removesuffix("state.json")
        if (listed := _data_files(read(state), folder)) is None:
            continue
        if absent := sorted(listed - files.keys()):
            raise DataError(f"{state} lists {absent[0]}, which is not there; save the data again")
        files = {
            path: version
            for path, version in files.items()
            if path in listed or not path.startswith(folder) or "/" in path[len(folder) :]
        }
    return listing._replace(files=files)


def _data_files(state: bytes, folder: str) -> set[str] | None:
    with suppress(ValueError, LookupError, TypeError):  # another program's file
        return {folder + entry["filename"] for entry in json.loads(state)["_data_files"]} or None
    return None


def _split_part(name: str, words: set[str], others: set[str], keys_count: bool) -> str | None:
    """A relative path up to the first word that names one of these splits."""
    start = 0
    for part in name.split("/"):
        found = {word[0].lower(): word.end() for word in re.finditer("[A-Za-z]+", part)}
        if (keys_count or "=" not in part) and found.keys() & (words | others):
            ends = [found[word] for word in words if word in found]
            return name[: start + min(ends)] if ends and not found.keys() & others else None
        start += len(part) + 1
    return None


def splits_beside(folder: str, names: Sequence[str], keys_count: bool) -> tuple[str, str] | None:
    """A folder's training split as a word for the shell, and a held-out file, if it has both.

    `keys_count` says whether a Hive folder such as split=test is taken for a split.
    """
    training = {n: p for n in names if (p := _split_part(n, _TRAINING, _HELD_OUT, keys_count))}
    held_out = (name for name in names if _split_part(name, _HELD_OUT, _TRAINING, keys_count))
    if not training or not (other := next(held_out, None)):
        return None
    first, start = next(iter(training.items()))
    is_whole = first.startswith(f"{start}/")  # a folder of its own
    files = first if len(training) == 1 else f"{start}*"
    return shell_word(folder + (start if is_whole else files)), folder + other
