"""Statistics that merge: batches, files, groups, days and workers all combine the same way."""
