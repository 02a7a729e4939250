"""Lie algebras of matrices: their structure and names, and the elements that they generate."""
