"""What cells and names mean: column names, numbers written as text, and group keys."""
