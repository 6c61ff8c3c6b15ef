"""`norm rolling`: each row scaled by the earlier rows of its group."""
