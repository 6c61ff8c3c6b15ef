"""CSV and TSV. normcli finds the rows, and Polars parses the cells."""
