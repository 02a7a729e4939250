"""Proposing orthogonal maps that lay whitened rows onto themselves.

The rows are summarised by the centres of k-means. A start matches a few centres to others at the
same distances, and is refined by maximising the kernel correlation of the two point sets (Tsin and
Kanade, "A Correlation-Based Approach to Robust Point Set Registration").
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from symlift._core.linalg import cayley, polar

_CENTRES = 480  # four orbits of the largest point group in space
_STARTS = 240  # in five dimensions, about one in thirty lands near a symmetry
_WIDTHS = (0.2, 0.08)  # of the kernel, in standard deviations: to find a peak, and to place it


class Registration:
    """With ``labels``, one for each row, the maps must lay equal labels onto each other too."""

    def __init__(self, Z: np.ndarray, labels: np.ndarray | None, rng: np.random.Generator) -> None:
        count = max(min(_CENTRES, len(Z) // 4), 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than centres
            means = KMeans(count, max_iter=10, random_state=rng.integers(2**31)).fit(Z)
        used, cells, self._sizes = np.unique(means.labels_, return_inverse=True, return_counts=True)
        self._centres, self._rng = means.cluster_centers_[used], rng
        self._weights = (np.bincount(cells, labels) / len(Z)).astype(np.float32)
        self._radius = float(np.sqrt(means.inertia_ / len(Z)))

    def starts(self) -> Iterator[np.ndarray]:
        """Rough maps, the most promising first."""
        maps = [self._start() for _ in range(_STARTS)]
        scores = [self._correlation(each, self._width(_WIDTHS[0]))[0] for each in maps]
        return (maps[k] for k in np.argsort(scores)[::-1])

    def refined(self, g: np.ndarray) -> np.ndarray:
        """Gradient ascent on the orthogonal group, with Barzilai–Borwein steps."""
        for width in dict.fromkeys(map(self._width, _WIDTHS)):
            slope, rate = self._correlation(g, width)[1], np.inf
            for _ in range(25):
                step = slope * min(rate, width / (np.linalg.norm(slope) + 1e-30))
                g, before = cayley(step) @ g, slope
                slope = self._correlation(g, width)[1]
                bend = ((before - slope) * step).sum()
                rate = (step**2).sum() / bend if bend > 0 else np.inf
                if np.linalg.norm(step) < 3e-4:
                    break
        return g

    def stretched(self, g: np.ndarray) -> np.ndarray:
        """The best linear map near g. Sharp clusters place it better than the whitening could."""
        centres, width = self._centres, self._width(_WIDTHS[1])

        def matches(points: np.ndarray) -> np.ndarray:
            scores = np.log(self._sizes) - cdist(points, centres, "sqeuclidean") / (2 * width**2)
            return np.sqrt(self._sizes)[:, None] * softmax(scores, axis=1) @ centres

        if self._radius < _WIDTHS[1]:
            own = np.linalg.pinv(matches(centres))
            for _ in range(3):
                g = (own @ matches(centres @ g.T)).T
        return g

    def _width(self, wanted: float) -> float:
        return max(wanted, self._radius)  # a narrower kernel would see the cells

    def _correlation(self, g: np.ndarray, width: float) -> tuple[float, np.ndarray]:
        """The kernel correlation, and its gradient as an antisymmetric matrix."""
        fixed = (self._centres / width).astype(np.float32)
        moved, half = fixed @ g.T.astype(np.float32), (fixed**2).sum(1) / 2
        kernel = fixed @ moved.T
        kernel -= half
        kernel -= half[:, None]
        np.exp(np.maximum(kernel, -30, out=kernel), out=kernel)
        pull = (fixed.T * self._weights) @ kernel @ (moved * self._weights[:, None])
        return float(self._weights @ kernel @ self._weights), (pull - pull.T).astype(float)

    def _start(self) -> np.ndarray:
        centres, rng, d = self._centres, self._rng, self._centres.shape[1]
        weighted = centres.T * np.sqrt(self._sizes) * rng.uniform(0.3, 1, len(centres))
        anchors = centres[qr(weighted, mode="r", pivoting=True)[1][:d]]
        slack, known, images = max(self._radius, 0.02), np.zeros((1, d)), np.zeros((1, d))
        for anchor in anchors:  # the origin is its own image
            gaps = cdist(centres, images) - np.linalg.norm(anchor - known, axis=1)
            chances = rng.gumbel(size=len(centres)) - (gaps**2).sum(1) / (2 * slack**2)
            known, images = (
                np.vstack([known, anchor]),
                np.vstack([images, centres[chances.argmax()]]),
            )
        return polar(images.T @ known)
