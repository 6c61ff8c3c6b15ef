"""Sizes past which input is refused. Each is far above real use."""

MOST_COLUMNS = 50_000
LONGEST_ROW = 32 << 20
LARGEST_STATS_FILE = 256 << 20
