"""How many generators hold: the violation of each, against what noise alone would give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy.linalg import eigh, eigvalsh

LEVEL = 0.001  # of every test, since a true symmetry must pass several
NEAR = 0.05  # the largest asymmetry of an approximate generator, beside a typical generator's
_ERROR_REPLICATES = 8  # enough for an error bar that is itself good to 25%


@dataclass(frozen=True)
class GeneratorTest:
    """The test of one proposed generator. ``violation`` is near 1 for a symmetry.

    ``status`` is ``"holds"``, ``"violated"`` (``violation`` exceeds ``threshold``) or
    ``"inconclusive"`` (it does not, but the data are too few to show a violation).
    """

    status: str
    violation: float
    threshold: float


class Spectrum:
    """The generalised eigenproblem of the squared residual, with its null distribution.

    ``residual`` has one column per candidate generator and one row per condition. Each of
    ``replicates`` is a draw of the same matrix's noise. ``bound`` turns draws of a statistic under
    the null into the largest value to accept. ``floor`` is noise that the replicates do not show.
    """

    def __init__(
        self,
        residual: np.ndarray,
        replicates: Iterable[np.ndarray],
        metric: np.ndarray,
        bound: Callable[[np.ndarray], float],
        floor: float = 0.0,
    ) -> None:
        self._floor = floor
        metric = metric + 1e-7 * np.trace(metric) / len(metric) * np.eye(len(metric))
        residual = residual.astype(float)
        values, self.vectors = eigh(residual.T @ residual, metric)
        self.values = np.maximum(values, 1e-14 * values[-1])
        self._noise: list[np.ndarray] = []
        self._pull: list[np.ndarray] = []
        for replicate in replicates:
            vectors = self.vectors.astype(replicate.dtype)
            self._noise.append(vectors.T @ (replicate.T @ replicate) @ vectors)
            if len(self._pull) < _ERROR_REPLICATES:
                self._pull.append(self.vectors.T @ (residual.T @ replicate) @ self.vectors)
        self.threshold = cache(lambda k: bound(self._largest(k)))

    def _largest(self, k: int) -> np.ndarray:
        """Draws of the k-th eigenvalue, if the first k generators were exact."""
        top = [eigvalsh(noise[:k, :k], subset_by_index=(k - 1, k - 1)) for noise in self._noise]
        return np.concatenate(top).astype(float)

    def noise(self, k: int) -> float:
        """The mean eigenvalue that noise gives to the first k generators."""
        return float(np.mean([np.diagonal(noise)[:k] for noise in self._noise])) + self._floor

    def accepted(self) -> Iterable[int]:
        """Each number of generators that is not rejected while one more is, largest first."""
        k = len(self.values)
        while k:
            below = int(np.searchsorted(self.values, self.threshold(k), "right"))
            if below >= k:
                if k == len(self.values) or self.values[k] > self.threshold(k):
                    yield k
                below = k - 1
                # Thresholds shrink with k, so only a jump in the spectrum can stop the next one.
                while below and self.values[below] < 2 * self.values[below - 1]:
                    below -= 1
            k = below

    def draw(self, k: int, rng: np.random.Generator) -> np.ndarray:
        """The first k eigenvectors, as another sample of the same size might have given them."""
        weights = rng.standard_normal(len(self._pull)) / np.sqrt(len(self._pull))
        pull = sum(weight * each[k:, :k] for weight, each in zip(weights, self._pull, strict=True))
        return self.vectors[:, :k] + self.vectors[:, k:] @ (pull / self.values[k:, None])


class Criterion(Protocol):
    """What the search needs from a distribution or a map. All matrices act on whitened rows."""

    candidates: np.ndarray
    """A basis of the generators that are searched, ``(p, rank + 1, rank + 1)``."""

    orthogonal: bool
    """Whether every symmetry keeps the lengths of whitened rows."""

    def spectrum(self) -> Spectrum: ...

    def flaw(self) -> str | None:
        """Why the test says nothing either way."""

    def doubt(self, spectrum: Spectrum, k: int) -> str | None:
        """Why the first k generators, although not rejected, cannot be claimed."""

    def doubt_rejection(self, spectrum: Spectrum) -> str | None:
        """Why, although every generator is rejected, one of them may yet be a symmetry."""

    def overrules(self, spectrum: Spectrum) -> bool:
        """Whether sharper tests reject every generator that the spectrum leaves in doubt."""

    def test(self, generator: np.ndarray) -> GeneratorTest: ...

    def mismatch(self, element: np.ndarray) -> float:
        """How far a finite group element is from a symmetry; about 1 or less if it is one."""
