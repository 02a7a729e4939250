"""How alike two channels are, once far-reaching sources have been played down.

Correlations are dominated by a few large sources, such as a shared reference, that say nothing
about position. The matrix logarithm of the correlation matrix shrinks those sources, without the
sampling noise that a full inverse would bring out.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.channels import correlation
from symlift._arrays.moments.sums import Moments
from symlift._arrays.moments.views import View
from symlift._domains.geometry import spacing

RIDGE = 0.06  # the share of a channel's variance below which detail is taken for noise
NOISY = 1.3  # the disattenuation of a channel that is some 40% noise
_JACKKNIFE = 8  # groups of blocks, each of which is left out in turn


def logarithm(correlations: np.ndarray, ridge: float = RIDGE) -> np.ndarray:
    """log(C + ridge) off its diagonal, in units of a typical link. C comes with a zero diagonal."""
    # NumPy works in double precision, which for a large matrix doubles the time and the memory.
    eigh = partial(linalg.eigh, driver="evd") if len(correlations) > 1024 else np.linalg.eigh
    values, vectors = eigh(correlations)
    result = (vectors * np.log(np.maximum(values + 1, 0) + ridge)) @ vectors.T
    # A reference that is added to all channels, or taken from them, shifts all pairs alike.
    result -= np.median(result[:: len(result) // 256 + 1]) * (len(result) > 8)
    np.fill_diagonal(result, 0)
    return result / typical_link(result)


def typical_link(similarity: np.ndarray) -> float:
    """The mean size of a channel's two strongest links."""
    return max(float(np.partition(np.abs(similarity), -2, axis=1)[:, -2:].mean()), 1e-12)


def field_correlations(points: np.ndarray, reach: float = 3) -> np.ndarray:
    """Correlations that fall by a factor of e over ``reach`` spacings, with a zero diagonal."""
    field = np.exp(-cdist(points, points) / (reach * np.median(spacing(points))))
    np.fill_diagonal(field, 0)
    return field.astype(np.float32)


def expected_similarity(points: np.ndarray, broad: bool = False) -> np.ndarray:
    """What the logarithm would be for an ordinary random field sampled at ``points``.

    Unlike a plain function of distance, it is larger where sites are sparse and along edges, as
    measured similarities are. A ``broad`` field reaches farther and has more noise.
    """
    return logarithm(field_correlations(points, 10 if broad else 3), 0.3 if broad else RIDGE)


def is_broad(similarity: np.ndarray, points: np.ndarray) -> bool:
    """Whether channels at ``points`` look more like the broad field than the ordinary one."""
    fields = (expected_similarity(points, broad) for broad in (False, True))
    ordinary, broad = (np.vdot(similarity, each) / np.linalg.norm(each) for each in fields)
    return bool(broad > ordinary)


def likely_similarity(points: np.ndarray) -> np.ndarray:
    """The mean of the ordinary and the broad field, which err in opposite ways at edges."""
    return (expected_similarity(points) + expected_similarity(points, broad=True)) / 2


def partial_correlations(correlations: np.ndarray, ridge: float) -> np.ndarray:
    """Each pair's correlation once all other channels are accounted for."""
    values, vectors = np.linalg.eigh(correlations)
    return -correlation((vectors / (np.maximum(values + 1, 0) + ridge)) @ vectors.T)


def balanced(similarity: np.ndarray, floor: float = 1e-6) -> np.ndarray:
    """With rows of nearly one size, or else a noisy channel would seem to belong at an edge."""
    for _ in range(2):
        sizes = np.sum(similarity**2, axis=1) ** 0.25 + floor
        similarity = similarity / sizes / sizes[:, None]
    return similarity


def pooled(matrix: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """The mean of ``matrix`` over the channels of each two sites."""
    means = csr_array((1 / np.bincount(sites)[sites], (sites, np.arange(len(sites)))))
    return (means @ (means @ matrix).T).astype(np.float32)


def unexplained(correlations: np.ndarray) -> np.ndarray:
    """The share of each channel's variance that the others do not predict."""
    ridged = correlations + (1 + RIDGE) * np.eye(len(correlations), dtype=correlations.dtype)
    return np.clip(1 / np.linalg.inv(ridged).diagonal() - RIDGE, 0, 1)


def common_part(correlations: np.ndarray) -> tuple[np.ndarray, float]:
    """The loadings of the strongest factor, and how much of it even distant pairs share."""
    loadings = correlations[np.abs(correlations).sum(axis=1).argmax()]
    for _ in range(8):  # the power method, which is quick where one factor dominates
        direction = loadings / (np.linalg.norm(loadings) + 1e-12)
        loadings = correlations @ direction + direction
    loadings = direction * np.sqrt(np.linalg.norm(loadings))
    some = slice(None, None, len(loadings) // 256 + 1)
    shares = correlations[some] / (np.outer(loadings[some], loadings) + 1e-12)
    return loadings, float(np.clip(np.quantile(shares, 0.25), 0, 1))


def unreferenced(correlations: np.ndarray) -> np.ndarray:
    """The correlations without a common reference, which would swamp channels of low gain."""
    loadings, share = common_part(correlations)
    own = correlations - share * np.outer(loadings, loadings)
    return correlation(own + np.eye(len(own), dtype=own.dtype))


def disattenuation(shares: np.ndarray) -> np.ndarray:
    """Factors that give noisy channels the correlations that they would have with usual noise.

    A noisy channel is like no other, so any search would push it to an edge, where it costs least.
    ``shares`` are the channels' ``unexplained`` variances.
    """
    usual = np.median(shares)
    noisy = shares > max(0.25, min(3 * usual, 1 - 0.4 * (1 - usual)))
    return np.where(noisy, np.sqrt((1 - max(usual, 0.02)) / np.maximum(1 - shares, 0.03)), 1)


def best_partners(correlations: np.ndarray, channel: int, clean: np.ndarray) -> tuple[int, int]:
    """The two ``clean`` channels whose mean is most like this one."""
    near = np.flatnonzero(clean)[np.argsort(-correlations[channel, clean])[:8]]
    own, between = correlations[channel, near], correlations[np.ix_(near, near)]
    # Two channels on either side of it would do as well, so each is paired with its own nearest.
    mates = np.where(np.eye(len(near)), -1, between).argsort(axis=1)[:, -2:]
    sizes = np.sqrt(2 + 2 * np.take_along_axis(between, mates, axis=1) + 1e-6)
    first, mate = np.unravel_index(((own[:, None] + own[mates]) / sizes).argmax(), mates.shape)
    return int(near[first]), int(near[mates[first, mate]])


@dataclass(frozen=True)
class SimilarityMetric:
    """How similarities are measured between some ``columns``, as the training rows chose.

    The views count by their ``weights``. Each column's correlations are multiplied by its entry in
    ``factors``, which undoes a flipped polarity and makes up for noise. Columns with the same entry
    in ``units`` are averaged, and similarities are between those averages. If the channels are
    ``referenced``, what they all have in common is removed first. In each trio of columns
    that is ``interpolated``, the mean of the last two stands in for the first.
    """

    columns: np.ndarray
    factors: np.ndarray
    units: np.ndarray
    weights: Mapping[View, float]
    referenced: bool = False
    interpolated: tuple[tuple[int, int, int], ...] = ()

    @classmethod
    def of(cls, columns: np.ndarray, view: View) -> "SimilarityMetric":
        return cls(columns, np.ones(len(columns)), np.arange(len(columns)), {view: 1.0})

    def take(self, units: np.ndarray) -> "SimilarityMetric":
        """For some of the units, given in rising order."""
        kept = np.isin(self.units, units)
        numbers = np.searchsorted(units, self.units[kept])
        return replace(self, columns=self.columns[kept], factors=self.factors[kept], units=numbers)

    def correlations(self, covariance: np.ndarray) -> np.ndarray:
        result, factors = correlation(covariance), self.factors.astype(np.float32)
        result = unreferenced(result) if self.referenced else result
        result *= factors
        result *= factors[:, None]
        for trio in self.interpolated:
            if len(at := np.nonzero(self.columns == np.array(trio)[:, None])[1]) == 3:
                _interpolate(result, *at)
        result.clip(-1, 1, out=result)
        if self.units.max() + 1 == len(self.units):
            return result
        return correlation(pooled(result + np.eye(len(result)), self.units))

    def similarity(self, covariances: Mapping[View, np.ndarray]) -> np.ndarray:
        return self.combine(self.correlations(covariances[view]) for view in self.weights)

    def combine(self, correlations: Iterable[np.ndarray]) -> np.ndarray:
        """The similarity, from the correlations in each view."""
        terms = zip(self.weights.values(), map(logarithm, correlations), strict=True)
        total = reduce(np.add, (weight * term for weight, term in terms))
        return total / typical_link(total)

    def covariances(self, samples: Samples, blocks: Sequence[int]) -> dict[View, np.ndarray]:
        return {view: samples.covariance(blocks, view, self.columns) for view in self.weights}

    def measure(self, samples: Samples, blocks: Sequence[int]) -> np.ndarray:
        covariances = (samples.covariance(blocks, view, self.columns) for view in self.weights)
        return self.combine(map(self.correlations, covariances))

    def resampled(self, samples: Samples, blocks: Sequence[int]) -> "Resampled":
        """The similarity on ``blocks``, and with each of some groups of them left out."""
        count = min(_JACKKNIFE, len(blocks))
        parts = {
            view: [
                Moments.pooled(samples.moments(block, view, self.columns) for block in group)
                for group in np.array_split(np.array(blocks), count)
            ]
            for view in self.weights
        }

        def without(skipped: int) -> dict[View, np.ndarray]:
            return {
                view: Moments.pooled(m for k, m in enumerate(each) if k != skipped).covariance
                for view, each in parts.items()
            }

        whole = without(-1)
        left_out = [self.similarity(without(k)) for k in range(count)] if count > 1 else []
        return Resampled(whole, self.similarity(whole), left_out)


@dataclass(frozen=True)
class Resampled:
    """A similarity with its jackknife: the same, with one group of blocks left out at a time."""

    covariances: dict[View, np.ndarray]
    similarity: np.ndarray
    left_out: list[np.ndarray]


def jackknife_error(left_out: Sequence[float] | np.ndarray) -> np.ndarray:
    """The standard error of a statistic, from its values with one group left out at a time."""
    if len(left_out) < 2:
        return np.array(np.inf)
    return np.std(np.array(left_out), axis=0) * np.sqrt(len(left_out) - 1)


def map_fit(similarity: np.ndarray, expected: np.ndarray) -> float:
    """The correlation, over pairs, between two similarities whose rows are brought to one size."""
    first, second = (_standard(each) for each in (similarity, expected))
    return float(np.clip(np.vdot(first, second), -0.999, 0.999))


def _interpolate(correlations: np.ndarray, channel: int, a: int, b: int) -> None:
    """Give a channel the correlations of the mean of channels ``a`` and ``b``."""
    row = correlations[a] + correlations[b]
    row[[a, b]] += 1
    row /= np.sqrt(max(row[a] + row[b], 1))
    row[channel] = 0
    correlations[channel] = correlations[:, channel] = row


def _standard(similarity: np.ndarray) -> np.ndarray:
    even = balanced(similarity, 1e-9)
    even /= typical_link(even)
    even -= even.sum() / (even.size - len(even))
    np.fill_diagonal(even, 0)
    return even / max(float(np.linalg.norm(even)), 1e-12)
