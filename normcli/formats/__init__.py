"""A reader and a writer for each kind of table, behind the protocols in `batch.py`."""
