"""A table as checked batches, and the one runner that maps them to an output."""
