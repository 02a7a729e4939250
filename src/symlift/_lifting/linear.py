"""A lift in which every site is a weighted sum of the features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlift._domains import translations
from symlift._lifting.results import Lift


@dataclass(frozen=True, kw_only=True)
class LinearLift(Lift):
    """``matrix`` has the shape ``(n_sites, n_features)``."""

    ARRAYS = ("matrix",)

    matrix: np.ndarray

    @property
    def n_features(self) -> int:
        return self.matrix.shape[1]

    def forward(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.matrix.T.astype(np.result_type(rows, np.float32))

    def backward(self, lifted: np.ndarray) -> np.ndarray:
        return lifted @ self._inverse.T.astype(np.result_type(lifted, np.float32))

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        lifted = self.forward(rows)
        moved = self.backward(translations.translate(lifted, self.lattice, steps))
        return moved + (rows - self.backward(lifted))

    def components(self) -> np.ndarray:
        return self.matrix.copy()

    def generators(self) -> np.ndarray:
        steps = map(self.lattice.steps, range(self.lattice.ndim))
        return np.array([self._inverse[:, there] @ self.matrix[here] for here, there in steps])

    def resolution_filter(self) -> np.ndarray:
        return translations.padded_lift(self.matrix, self.lattice)[0]

    def check(self) -> None:
        if self.matrix.ndim != 2 or len(self.matrix) != self.lattice.n_sites:
            raise ValueError("its arrays do not match its lattice")

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.pinv(self.matrix)
