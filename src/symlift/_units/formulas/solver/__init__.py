"""Least squares for the numbers of an expression."""
