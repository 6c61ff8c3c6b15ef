"""Polars and pandas frames and Arrow tables."""
