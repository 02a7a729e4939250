"""Judging an answer on rows that did not choose it."""
