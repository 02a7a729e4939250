"""Continuous symmetry groups of any kind, from the linear conditions on their generators."""

from symlift._symmetry.continuous.finder import LieAlgebraFinder
from symlift._symmetry.continuous.spectrum import GeneratorTest

__all__ = ["GeneratorTest", "LieAlgebraFinder"]
