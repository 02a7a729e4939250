"""Continuous symmetry groups of any kind, from the linear conditions on their generators."""

from symlift._algebra.finder import LieAlgebraFinder

__all__ = ["LieAlgebraFinder"]
