"""Judging a lift on rows that did not choose it."""
