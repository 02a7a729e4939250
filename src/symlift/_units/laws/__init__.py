"""Laws that a person can read: the data collapse, and closed formulas."""
