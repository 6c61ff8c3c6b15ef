"""`fit`: from a table to its statistics."""
