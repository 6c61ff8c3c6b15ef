"""The sizes past which input is refused, and those of the pieces that work is cut into."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

# Each is far above real use.
MOST_COLUMNS = 50_000
LONGEST_ROW = 32 << 20


@dataclass
class Sizes:
    """How much is held at a time. Read a field where it is used, and never at import."""

    stats_file_bytes: int = 256 << 20  # a larger one is refused
    batch_bytes: int = 16 << 20
    bytes_per_thread: int = 34 << 20  # read, and not yet consumed
    open_pages_bytes: int = 160 << 20  # of the Parquet columns that are read side by side
    head_rows: int = 10_000  # the first rows, which decide the schema, end here
    head_bytes: int = 4 << 20  # or here, if that comes first
    pipe_copy_bytes: int = 64 << 20  # of a pipe, kept in case the run has to start over
    wide_csv_columns: int = 1000  # from which text is parsed as one column
    sample_values: int = 1 << 17  # of one column
    bracket_values: int = 12_000_000  # kept in one pass for exact quantiles, over all brackets
    bracket_sigmas: float = 3.6  # half a bracket's width; it misses about once in 3,000
    shard_rows: int = 500_000  # of Parquet, in one task of a cluster
    worker_wait_seconds: float = 30  # for a cluster that has none
    partition_cells: int = 1 << 21  # of the groups that are fitted side by side
    rank_memory_bytes: int = 128 << 20  # of values that wait to be ranked; more go to disk
    rank_column_values: int = 8 << 20  # a column that needs room for more is sorted on disk
    rank_run_values: int = 1 << 19


SIZES = Sizes()


@contextmanager
def sizes(**changes: float) -> Iterator[None]:
    """Use other sizes in every thread of this process, so that a small table crosses them."""
    before = replace(SIZES)
    vars(SIZES).update(vars(replace(SIZES, **changes)))  # type: ignore[arg-type]
    try:
        yield
    finally:
        vars(SIZES).update(vars(before))
