"""Dimensions, the text of units, and dimensional analysis."""
