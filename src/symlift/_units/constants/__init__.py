"""Finding and naming the dimensional constants that a table lacks."""
