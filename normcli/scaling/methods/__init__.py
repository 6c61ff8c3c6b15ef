"""Scaling methods. Each says what it needs to know of a column, and builds its steps from that."""
