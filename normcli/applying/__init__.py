"""`apply`: a stats file's steps, run on a table or on a few rows."""

from normcli.applying.reading import open_like_training as open_like_training
