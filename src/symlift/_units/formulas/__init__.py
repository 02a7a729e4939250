"""Closed formulas: the user's own, or found by a search, with their errors and doubts."""
