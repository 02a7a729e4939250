"""A lift in which every site is a weighted sum of the features."""

from dataclasses import dataclass, field

import numpy as np

from symlift._domains import translations
from symlift._lifting.results import Lift


@dataclass(frozen=True, kw_only=True)
class LinearLift(Lift):
    """``matrix`` has the shape ``(n_sites, n_features)``, and ``patterns`` is a right inverse.

    Each column of ``patterns`` is how one site shows in the features. With more features than
    sites, what no pattern explains is sensor noise. Left out, it is the pseudo-inverse.
    """

    ARRAYS = ("matrix", "patterns")

    matrix: np.ndarray
    patterns: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if not self.patterns.size:
            object.__setattr__(self, "patterns", np.linalg.pinv(self.matrix))

    @property
    def n_features(self) -> int:
        return self.matrix.shape[1]

    def forward(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.matrix.T.astype(np.result_type(rows, np.float32))

    def backward(self, lifted: np.ndarray) -> np.ndarray:
        return lifted @ self.patterns.T.astype(np.result_type(lifted, np.float32))

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        lifted = self.forward(rows)
        moved = self.backward(translations.translate(lifted, self.lattice, steps))
        return moved + (rows - self.backward(lifted))

    def components(self) -> np.ndarray:
        return self.matrix.copy()

    def generators(self) -> np.ndarray:
        steps = map(self.lattice.steps, range(self.lattice.ndim))
        return np.array([self.patterns[:, there] @ self.matrix[here] for here, there in steps])

    def resolution_filter(self) -> np.ndarray:
        return translations.padded_lift(self.matrix, self.lattice)[0]

    def check(self) -> None:
        if (
            not self.matrix.shape
            == self.patterns.T.shape
            == (self.lattice.n_sites, self.n_features)
        ):
            raise ValueError("its arrays do not match its lattice")
