"""Finding the lattice on which features lie, and the site of each."""
