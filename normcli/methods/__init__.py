"""Methods: from a column's summaries to its steps."""
