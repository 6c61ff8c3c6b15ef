"""A reader and a writer for each kind of table. `options/formats.py` lists them."""
