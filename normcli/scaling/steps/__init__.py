"""The few primitive steps that every method compiles to."""
