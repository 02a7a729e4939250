"""The figures, words and page of a fitted ``SymmetryLift``."""
