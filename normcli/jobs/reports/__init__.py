"""Statistics for people: tables on a terminal, and an HTML page."""
