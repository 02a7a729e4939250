"""Testing generators against a map from the rows to their labels."""
