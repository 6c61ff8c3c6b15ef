"""`apply`: a stats file's steps, run on a table or on a few rows."""
