"""What is checked and counted in blocks of floats as they are scaled, from any kind of table."""
