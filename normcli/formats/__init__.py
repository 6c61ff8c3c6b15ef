"""A reader and a writer for each kind of table. A new reader is added in `opening.py`."""
