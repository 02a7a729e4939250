"""Symbolic regression over one grammar, pruned by units and scored by description length."""
