"""Continuous symmetry groups of any kind, from the linear conditions on their generators."""

from symlift._algebra.finder import LieAlgebraFinder
from symlift._algebra.spectrum import GeneratorTest

__all__ = ["GeneratorTest", "LieAlgebraFinder"]
