"""What a column is: its name, role, number style and list length. No table library is needed."""
