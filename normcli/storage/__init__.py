"""Bytes: finding, reading and atomically replacing local files, pipes and S3 objects."""
