"""Recipes: the choices of a fit without what it learned, as TOML that people edit."""
