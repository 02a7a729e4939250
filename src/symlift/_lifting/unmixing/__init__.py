"""Undoing a dense linear mixing."""
