"""`check`: new data against a stats file."""
