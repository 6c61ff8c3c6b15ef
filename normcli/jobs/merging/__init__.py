"""`merge`: the statistics of several fits as one, without their data."""
