"""Finding the group that keeps a distribution or a map."""
