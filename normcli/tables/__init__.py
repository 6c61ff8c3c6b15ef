"""Files and frames as checked batches under one schema, and the runner that rewrites them."""
