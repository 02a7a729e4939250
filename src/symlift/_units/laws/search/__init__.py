"""The search for a closed formula: trees, their proposal by linear algebra, and their fit."""
