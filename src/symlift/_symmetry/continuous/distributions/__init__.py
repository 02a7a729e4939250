"""Testing generators against the distribution of the rows."""
