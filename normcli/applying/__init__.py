"""`apply`: a stats file's steps, run on a table or on a few rows."""

from normcli.applying.options import ApplyOptions as Application
from normcli.applying.reading import open_like_training, open_table
from normcli.applying.scaler import Scaler

__all__ = ["Application", "Scaler", "open_like_training", "open_table"]
