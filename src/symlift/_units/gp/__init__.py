"""Gaussian-process regression on the dimensionless groups, within their range and beyond it."""
