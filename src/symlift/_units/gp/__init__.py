"""The Gaussian process that learns a function of the dimensionless groups."""
