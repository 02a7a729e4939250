"""Choosing how to compare the channels of a recording, from its training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import nnls

from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.channels import Aside, clear_polarity
from symlift._arrays.moments.links import patch
from symlift._arrays.moments.screening import Screening
from symlift._arrays.moments.similarity import (
    NOISY,
    RIDGE,
    SimilarityMetric,
    best_partners,
    common_part,
    disattenuation,
    logarithm,
    typical_link,
    unexplained,
    unreferenced,
)
from symlift._arrays.moments.views import FAST, FINEST, LEVELS, MAGNITUDES, PLAIN, SLOW, View
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._domains.geometry import PLANE

_PATCH = 128  # channels on which the views are compared
_AFFORDED = 4096  # channels times views; the largest arrays use their best view alone
_TEMPERATURE = 0.1  # nats of an embedding's loss that cut a view's weight by a factor of e
_DROWNED = 2.0  # the disattenuation of a channel that is 75% noise, and would spread it
_FAINT = 0.2  # of a typical link


@dataclass(frozen=True)
class Relations:
    """The ``similarity`` between the metric's units, and the sampling ``noise`` of one entry.

    ``aside`` says why the other channels are left out.
    """

    samples: Samples
    metric: SimilarityMetric
    similarity: np.ndarray
    noise: float
    aside: Aside

    @property
    def live(self) -> np.ndarray:
        return self.metric.columns

    @property
    def floor(self) -> float:
        """The similarity below which a link may be chance."""
        return min(3 * self.noise, 0.3)

    @property
    def noisy(self) -> np.ndarray:
        """For each unit, whether all its channels are far noisier than most."""
        return np.bincount(self.metric.units, np.abs(self.metric.factors) < NOISY) == 0

    @cached_property
    def held_out(self) -> np.ndarray:
        return self.metric.measure(self.samples, self.samples.held_out)

    def take(self, units: np.ndarray) -> Self:
        """The relations among some units, given in rising order."""
        if len(units) == len(self.similarity):
            return self
        part = self.similarity[np.ix_(units, units)]
        return replace(self, metric=self.metric.take(units), similarity=part)

    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.similarity, self.floor)

    def fitted_to(self, expected: np.ndarray, blocks: Sequence[int]) -> np.ndarray:
        """The mixture of the views' similarities that comes closest to ``expected``."""
        options = views(self.samples)
        if MAGNITUDES in self.metric.weights or len(options) == 1:
            return self.metric.measure(self.samples, blocks)
        alone = (replace(self.metric, weights={view: 1.0}) for view in options)
        stack = np.array([each.measure(self.samples, blocks) for each in alone])
        weights = nnls(stack.reshape(len(stack), -1).T, expected.ravel())[0]
        mixture = np.tensordot(weights.astype(np.float32), stack, 1)
        return mixture / typical_link(mixture) if weights.any() else self.similarity

    def correlations(self, blocks: Sequence[int]) -> np.ndarray:
        """Ordinary correlations between the units."""
        view = MAGNITUDES if MAGNITUDES in self.metric.weights else PLAIN
        return self.metric.correlations(self.samples.covariance(blocks, view, self.live))


def relate(screening: Screening, columns: np.ndarray | None = None) -> Relations:
    """Make up for noisy and flipped channels, and weigh the views by how well each embeds."""
    samples, aside = screening.samples, dict(screening.aside)
    first = LEVELS if screening.view == PLAIN else screening.view
    metric = SimilarityMetric.of(screening.live if columns is None else columns, first)
    covariances = metric.covariances(samples, samples.training)
    metric = replace(metric, referenced=_has_reference(metric.correlations(covariances[first])))
    factors = disattenuation(unexplained(metric.correlations(covariances[first])))
    interpolated = _interpolated(screening, metric.columns, factors > _DROWNED)
    metric = replace(metric, factors=factors, interpolated=interpolated)
    similarity = metric.similarity(covariances)
    del covariances
    metric, similarity, part = _weighed(samples, metric, similarity)
    # In the levels, one slow wave can make half of an array seem flipped. The best view must agree.
    if (signs := clear_polarity(similarity)).min() < 0 and len(metric.weights) > 1:
        best = replace(metric, weights={max(metric.weights, key=metric.weights.__getitem__): 1.0})
        signs = np.maximum(signs, clear_polarity(best.measure(samples, samples.training)))
    if signs.min() < 0:
        similarity *= np.outer(signs, signs).astype(np.float32)
        metric = replace(metric, factors=factors * signs)
        metric, similarity, part = _weighed(samples, metric, similarity)

    noise = _noise(samples, metric.take(part), similarity)
    faint = similarity.max(axis=1) < _FAINT
    if columns is not None or 3 * noise > _FAINT or faint.mean() > 0.25:
        faint[:] = False
    aside |= {int(channel): ("noise", None) for channel in metric.columns[faint]}
    whole = Relations(samples, metric, similarity, noise, dict(sorted(aside.items())))
    return whole.take(np.flatnonzero(~faint))


def views(samples: Samples) -> list[View]:
    """Differences in time tell something new only if rows follow each other."""
    if np.median(np.abs(samples.cleaning.memory)) < 0.15:
        return [LEVELS]
    rows = min(samples.sizes(samples.training, LEVELS))
    return [LEVELS, *(view for view in (FINEST, FAST, SLOW) if view.rows_needed <= rows)]


def _interpolated(
    screening: Screening, columns: np.ndarray, drowned: np.ndarray
) -> tuple[tuple[int, int, int], ...]:
    """Each drowned column and its partners. Plain correlations favour bursts, which show best."""
    if not drowned.any() or np.sum(~drowned) <= 2:
        return ()
    plain = screening.correlations[np.ix_(*[np.searchsorted(screening.live, columns)] * 2)]
    if np.median(plain.max(axis=1)) < 1 - RIDGE:  # only finer detail than this is swamped
        return ()
    trios = ([c, *best_partners(plain, c, ~drowned)] for c in np.flatnonzero(drowned).tolist())
    return tuple(tuple(columns[trio]) for trio in trios)


def _has_reference(correlations: np.ndarray) -> bool:
    """Whether most of each correlation is common to all channels, and hides their layout."""
    if len(correlations) <= 8 or common_part(correlations)[1] < 0.5:
        return False
    part = np.ix_(*[patch(correlations, 0, _PATCH)] * 2)
    cleaned, given = (logarithm(each[part]) for each in (unreferenced(correlations), correlations))
    return _loss(cleaned) < _loss(given) - 0.1 * _TEMPERATURE


def _weighed(
    samples: Samples, metric: SimilarityMetric, similarity: np.ndarray
) -> tuple[SimilarityMetric, np.ndarray, np.ndarray]:
    """The metric with fresh weights, its similarity, and the units that they were chosen on."""
    part = patch(similarity, int(similarity.max(axis=1).argmax()), _PATCH)
    if MAGNITUDES not in metric.weights and len(part) > 4:
        weights = _weights(samples, metric.take(part), max(1, _AFFORDED // len(similarity)))
        if weights != metric.weights:
            metric = replace(metric, weights=weights)
            similarity = metric.measure(samples, samples.training)
    return metric, similarity, part


def _weights(samples: Samples, metric: SimilarityMetric, most: int) -> dict[View, float]:
    options = views(samples)
    if len(options) == 1:
        return {options[0]: 1.0}
    alone = (replace(metric, weights={view: 1.0}) for view in options)
    losses = np.array([_loss(each.measure(samples, samples.training)) for each in alone])
    weights = np.exp((losses.min() - losses) / _TEMPERATURE)
    weights[weights < 0.1] = weights[np.argsort(losses)[most:]] = 0
    return {v: float(w / weights.sum()) for v, w in zip(options, weights, strict=True) if w}


def _loss(similarity: np.ndarray) -> float:
    return Neighbourhoods(similarity).embed(PLANE, steps=40).loss


def _noise(samples: Samples, metric: SimilarityMetric, similarity: np.ndarray) -> float:
    """From two halves of the rows, or from the scatter of all pairs if that is less."""
    first, second = (metric.measure(samples, samples.training[k::2]) for k in (0, 1))
    some = similarity[:: len(similarity) // 256 + 1]
    scatter = 1.48 * np.median(np.abs(some - np.median(some)))
    return float(max(min((first - second).std() / 2, scatter), 1e-4))
