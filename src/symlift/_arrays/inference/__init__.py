"""Judging a map on rows that did not choose it."""
