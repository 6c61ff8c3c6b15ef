"""The mathematics, on NumPy alone: summaries, methods, steps, the stats file and its warnings."""
