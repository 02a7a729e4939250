"""Continuous symmetry groups of any kind, from the linear conditions on their generators."""
