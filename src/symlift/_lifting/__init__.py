"""Finding a hidden lattice, and the linear map that lifts samples onto it."""
