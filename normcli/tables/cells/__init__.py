"""Numbers, times and group keys, as the cells of a table spell them."""
