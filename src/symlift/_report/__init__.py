"""Figures and HTML pages made from fitted results."""
