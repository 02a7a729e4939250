"""Fitting a sparse sum of monomials: designs, search, selection and polishing."""
