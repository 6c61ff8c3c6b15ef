"""`compare`: which scaling serves models best on one table."""
