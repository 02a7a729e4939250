"""Data held in Python or on disk, as numbers that are read a few rows at a time."""
