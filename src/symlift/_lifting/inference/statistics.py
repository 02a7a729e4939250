"""Measuring a lift on the samples that its fit did not see.

Each held-out block gives its own estimate of every moment. Squared sizes are taken as products
between *different* blocks, which sampling noise does not inflate, and their uncertainty comes from
leaving out one block at a time.
"""

from dataclasses import dataclass

import numpy as np

from symlift._arrays.moments.blocks import MOST_CACHED
from symlift._arrays.moments.channels import affinity, correlation
from symlift._arrays.moments.links import nearest_features
from symlift._arrays.moments.screening import Screening
from symlift._core.verdict import Measure
from symlift._domains.lattice import Lattice
from symlift._lifting.lattices.assignment import LatticeAssignment, holds_its_site
from symlift._lifting.lattices.growth import adjacent_pairs
from symlift._lifting.lattices.search import LatticeFit, place

_RESAMPLES = 20  # gives stability in steps of 5%


@dataclass(frozen=True)
class Evidence:
    """Named measures, and the mean correlation at each distance along each axis."""

    measures: dict[str, Measure]
    profile: np.ndarray


def weigh_permutation(
    screening: Screening, columns: np.ndarray, fit: LatticeFit, rng: np.random.Generator
) -> tuple[Evidence, np.ndarray]:
    """Evidence for a placement of some columns, and each one's stability, measured tile by tile."""
    samples, assignment = screening.samples, fit.assignment
    tally, stability = Tally(assignment.lattice), np.zeros(len(columns))
    n_blocks, noise = len(samples.held_out), samples.count(samples.held_out) ** -0.5
    means, deviations = np.zeros((2, n_blocks, len(columns)))
    for tile in assignment.lattice.tiles(MOST_CACHED):
        features = assignment.occupants[tile]
        features = features[features >= 0]
        part, signs = (
            LatticeAssignment(assignment.lattice, assignment.sites[features]),
            fit.signs[features],
        )
        parts = [samples.moments(b, screening.view, columns[features]) for b in samples.held_out]
        blocks = np.array([part.covariance for part in parts])
        means[:, features] = [part.mean for part in parts]
        deviations[:, features] = np.sqrt(np.maximum(np.einsum("bii->bi", blocks), 0))
        blocks = (blocks / (deviations.max() ** 2 or 1) * np.outer(signs, signs)).astype(np.float32)
        tally.add(blocks, part)
        for counts in rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), _RESAMPLES):
            resampled = np.tensordot(counts.astype(np.float32), blocks, 1)
            z = affinity(correlation(resampled), np.ones(len(features)))
            stability[features] += holds_its_site(z, part, noise)
    means += samples.cleaning.origin[columns] * (not screening.view.magnitudes)
    scale = deviations.mean() or 1
    spreads = {"gain spread": _spread(deviations / scale), "offset spread": _spread(means / scale)}
    return Evidence(tally.measures() | spreads, tally.profile()), stability / _RESAMPLES


def chance_misfit(
    correlations: np.ndarray, lattice: Lattice, noise: float, rng: np.random.Generator
) -> float:
    """The least misfit that placement reaches on surrogates that have no lattice.

    A surrogate keeps the eigenvalues of the correlations and how much of each feature the leading
    ones explain, and has random eigenvectors. Few factors, for one, always look a little like a
    line or a ring.
    """
    d = len(correlations)
    values, vectors = np.linalg.eigh(correlations + np.eye(d))
    leading = values > 1
    shared = np.sum(vectors[:, leading] ** 2 * values[leading], axis=1)
    misfits = []
    for _ in range(int(np.clip(300 // d, 1, 20))):
        loadings = np.linalg.qr(rng.standard_normal((d, d)))[0] * np.sqrt(np.abs(values))
        for part, share in ((leading, shared), (~leading, np.abs(1 - shared))):
            size = np.sum(loadings[:, part] ** 2, axis=1) + 1e-12
            loadings[:, part] *= np.sqrt(share / size)[:, None]
        misfits.append(place(correlation(loadings @ loadings.T), lattice.shape, noise, rng).misfit)
    return min(misfits)


class Tally:
    """Second-order evidence, summed over the tiles of a lattice."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.products: np.ndarray | int = 0  # between blocks: of departures, and of all variation
        self.sums: np.ndarray | int = 0  # of each block's correlations at each lag
        self.counts = np.zeros(lattice.n_lags)
        self.agreeing, self.compared = 0, 0

    def add(self, covariances: np.ndarray, assignment: LatticeAssignment) -> None:
        apart = ~np.eye(len(assignment.sites), dtype=bool)
        lags = self.lattice.lags(assignment.sites, assignment.sites)[apart]
        values = correlation(covariances)[:, apart].astype(np.float64)
        sums = np.array([np.bincount(lags, block, self.lattice.n_lags) for block in values])
        counts = np.bincount(lags, minlength=self.lattice.n_lags)
        whole, total = values @ values.T, sums.sum(axis=1)
        explained = (sums / np.maximum(counts, 1)) @ sums.T
        level = np.outer(total, total) / max(len(lags), 1)
        self.products = self.products + np.array([whole - explained, whole - level])
        self.sums, self.counts = self.sums + sums, self.counts + counts

        z = affinity(correlation(covariances.mean(axis=0)), np.ones(len(assignment.sites)))
        here, there = assignment.pairs(self.lattice.links())
        if len(here):
            linked = np.zeros(z.shape, bool)
            linked[here, there] = linked[there, here] = True
            a, b = adjacent_pairs(z, nearest_features(z, 24)).T
            strong = linked[a, b] | (z[a, b] > np.quantile(z[here, there], 0.1))
            self.agreeing += int(linked[a, b].sum())
            self.compared += int(linked.sum() + np.sum(strong & ~linked[a, b]))

    def measures(self) -> dict[str, Measure]:
        assert isinstance(self.products, np.ndarray)
        share, links = self.agreeing / max(self.compared, 1), max(self.compared / 2, 1)
        by_axis = [self._locality(axis) for axis in range(self.lattice.ndim)]
        return {
            "locality": min(by_axis, key=lambda measure: measure.value - 5 * measure.noise),
            "asymmetry": root_ratio(*self.products),
            "neighbours confirmed": Measure(
                float(share), float(np.sqrt(share * (1 - share) / links))
            ),
        }

    def profile(self) -> np.ndarray:
        """Shape ``(axes, longest axis − 1)``, padded with NaN."""
        profile = np.full((self.lattice.ndim, max(self.lattice.shape) - 1), np.nan)
        for axis, size in enumerate(self.lattice.shape):
            profile[axis, : size - 1] = [
                self._level(lags).mean() for lags in self._along(axis)[:, None]
            ]
        return profile

    def _along(self, axis: int) -> np.ndarray:
        """The lags of 1, 2, ... steps along an axis."""
        index: list[int | slice] = [size - 1 for size in self.lattice.shape]
        index[axis] = slice(self.lattice.shape[axis], None)
        return self.lattice.lag_numbers[tuple(index)]

    def _level(self, lags: np.ndarray) -> np.ndarray:
        """Each block's mean correlation over some lags; NaN if no pair has them."""
        assert isinstance(self.sums, np.ndarray)
        return self.sums[:, lags].sum(axis=1) / (self.counts[lags].sum() or np.nan)

    def _locality(self, axis: int) -> Measure:
        """How much of the way to perfect correlation neighbours are, from pairs farther apart."""
        along = self._along(axis)
        farther = along[1 : -1 if self.lattice.periodic[axis] else None]
        if not self.counts[farther].any():
            farther = np.flatnonzero(self.counts)
        near, far = self._level(along[:1]), self._level(farther)
        gaps = np.nan_to_num(near - far) / max(1 - np.nan_to_num(far).mean(), 1e-9)
        noise = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else np.inf
        return Measure(float(gaps.mean()), float(noise))


def _spread(levels: np.ndarray) -> Measure:
    """The standard deviation across features of a level that each block estimates."""
    centred = levels - levels.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    return root_ratio(products, np.full_like(products, levels.shape[1]))


def root_ratio(top: np.ndarray, bottom: np.ndarray) -> Measure:
    """√(top/bottom), from the inner products between blocks. Its noise is a one-sigma rise."""
    n = len(top)
    top, bottom = (matrix - np.diag(matrix.diagonal()) for matrix in (top, bottom))
    remaining = bottom.sum() - 2 * bottom.sum(axis=1)
    if n < 3 or remaining.min() <= 0:
        return Measure(1.0, np.inf)
    left_out = (top.sum() - 2 * top.sum(axis=1)) / remaining
    ratio, error = max(top.sum() / bottom.sum(), 0), left_out.std() * np.sqrt(n - 1)
    return Measure(float(np.sqrt(ratio)), float(np.sqrt(ratio + error) - np.sqrt(ratio)))
