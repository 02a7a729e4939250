"""The features of a dense mixing, their signal subspace, and whitened samples."""
