"""JSON lines: one object on each line."""
