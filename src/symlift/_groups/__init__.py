"""Groups of matrices: their elements, names and invariants."""
