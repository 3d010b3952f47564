"""Results as LaTeX and as NumPy functions."""
