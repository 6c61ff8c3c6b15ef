"""Diagnostics: from a column's summaries to findings and advice."""
