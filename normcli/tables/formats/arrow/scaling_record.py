"""The entry in a schema's metadata that says what has scaled each column.

It is a JSON object. A column has the digest of each scaling's steps, with the latest one last.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

KEY = b"normcli.scaled"


def read_record(metadata: Mapping[bytes, bytes] | None) -> dict[str, list[str]]:
    with suppress(ValueError, TypeError, AttributeError):
        entries = json.loads((metadata or {}).get(KEY, b"{}")).items()
        return {name: list(map(str, digests)) for name, digests in entries}
    return {}


def with_record(
    metadata: Mapping[bytes, bytes] | None, changes: Mapping[str, Sequence[str]]
) -> dict[bytes, bytes]:
    """The metadata with new digests for some columns. Those that have none left are dropped."""
    record = {name: some for name, some in {**read_record(metadata), **changes}.items() if some}
    others = {key: value for key, value in (metadata or {}).items() if key != KEY}
    return others | ({KEY: json.dumps(record, sort_keys=True).encode()} if record else {})
