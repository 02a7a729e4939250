"""Figures and pages for groups and Lie algebras."""
