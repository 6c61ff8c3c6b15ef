"""A stats file's steps, for other engines to run."""
