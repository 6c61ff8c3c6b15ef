"""Parquet, through PyArrow."""
