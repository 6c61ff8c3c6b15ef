"""Fitting and applying on Dask workers, which read the files themselves."""
