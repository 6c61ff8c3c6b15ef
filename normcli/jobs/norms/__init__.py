"""`norm`: scaling by statistics of the input itself, as the layers of a network do."""
