"""Reading and writing tables, whatever state they arrive in."""
