"""The record of a search for a Lie algebra."""

from dataclasses import dataclass

import numpy as np

from symlift._core.verdict import Verdict
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening
from symlift._symmetry.continuous.reflections import Reflection


@dataclass(frozen=True)
class FoundAlgebra:
    """Generators are homogeneous matrices; see ``LieAlgebraFinder`` for the public fields."""

    verdict: Verdict
    name: str | None
    labels: str | None
    generators: np.ndarray
    output_generators: np.ndarray
    whitened: np.ndarray
    """The generators in coordinates where their sizes can be compared."""
    whitening: Whitening
    spectrum: np.ndarray
    threshold: float
    whitened_error: float
    basis_error: float
    direction_error: float
    closure_error: float
    killing_signature: tuple[int, int, int]
    invariant_forms: np.ndarray
    fixed_directions: np.ndarray
    compact: bool
    gaussian: bool
    reflections: tuple[Reflection, ...]

    def __post_init__(self) -> None:
        k, d = len(self.whitened), len(self.whitening.mean)
        if self.generators.shape != (k, d + 1, d + 1) or len(self.whitening.colour) != d:
            raise ValueError("the generators do not fit the features")
