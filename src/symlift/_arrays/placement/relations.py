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
from symlift._arrays.moments.screening import Survey
from symlift._arrays.moments.similarity import Blend, disattenuation, typical_link, unexplained
from symlift._arrays.moments.views import FAST, FINEST, LEVELS, MAGNITUDES, PLAIN, SLOW, View
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._domains.geometry import PLANE

_PATCH = 128  # channels on which the views are compared
_AFFORDED = 4096  # channels times views; the largest arrays use their best view alone
_TEMPERATURE = 0.1  # nats of an embedding's loss that cut a view's weight by a factor of e
_NOISY = 1.3  # the disattenuation of a channel that is some 40% noise
_FAINT = 0.2  # of a typical link


@dataclass(frozen=True)
class Relations:
    """The ``similarity`` between the blend's units, and the sampling ``noise`` of one entry.

    ``aside`` says why the other channels are left out.
    """

    samples: Samples
    blend: Blend
    similarity: np.ndarray
    noise: float
    aside: Aside

    @property
    def live(self) -> np.ndarray:
        return self.blend.columns

    @property
    def floor(self) -> float:
        """The similarity below which a link may be chance."""
        return min(3 * self.noise, 0.3)

    @property
    def noisy(self) -> np.ndarray:
        """For each unit, whether all its channels are far noisier than most."""
        return np.bincount(self.blend.units, np.abs(self.blend.factors) < _NOISY) == 0

    @cached_property
    def held_out(self) -> np.ndarray:
        return self.blend.measure(self.samples, self.samples.held_out)

    def take(self, units: np.ndarray) -> Self:
        """The relations among some units, given in rising order."""
        if len(units) == len(self.similarity):
            return self
        part = self.similarity[np.ix_(units, units)]
        return replace(self, blend=self.blend.take(units), similarity=part)

    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.similarity, self.floor)

    def fitted_to(self, expected: np.ndarray) -> np.ndarray:
        """The mixture of the views' similarities that comes closest to ``expected``."""
        options = views(self.samples)
        if MAGNITUDES in self.blend.weights or len(options) == 1:
            return self.similarity
        alone = (replace(self.blend, weights={view: 1.0}) for view in options)
        stack = np.array([each.measure(self.samples, self.samples.training) for each in alone])
        weights = nnls(stack.reshape(len(stack), -1).T, expected.ravel())[0]
        mixture = np.tensordot(weights.astype(np.float32), stack, 1)
        return mixture / typical_link(mixture) if weights.any() else self.similarity

    def correlations(self, blocks: Sequence[int]) -> np.ndarray:
        """Ordinary correlations between the units."""
        view = MAGNITUDES if MAGNITUDES in self.blend.weights else PLAIN
        return self.blend.correlations(self.samples.covariance(blocks, view, self.live))


def relate(survey: Survey, columns: np.ndarray | None = None) -> Relations:
    """Make up for noisy and flipped channels, and weigh the views by how well each embeds."""
    samples, aside = survey.samples, dict(survey.aside)
    first = LEVELS if survey.view == PLAIN else survey.view
    blend = Blend.of(survey.live if columns is None else columns, first)
    covariances = blend.covariances(samples, samples.training)
    factors = disattenuation(unexplained(blend.correlations(covariances[first])))
    blend = replace(blend, factors=factors)
    similarity = blend.similarity(covariances)
    del covariances
    blend, similarity, part = _weighed(samples, blend, similarity)
    # In the levels alone, one slow wave can make half of an array seem flipped.
    if (signs := clear_polarity(similarity)).min() < 0:
        similarity *= np.outer(signs, signs).astype(np.float32)
        blend = replace(blend, factors=factors * signs)
        blend, similarity, part = _weighed(samples, blend, similarity)

    noise = _noise(samples, blend.take(part), similarity)
    faint = similarity.max(axis=1) < _FAINT
    if columns is not None or 3 * noise > _FAINT or faint.mean() > 0.25:
        faint[:] = False
    aside |= {int(channel): ("noise", None) for channel in blend.columns[faint]}
    whole = Relations(samples, blend, similarity, noise, dict(sorted(aside.items())))
    return whole.take(np.flatnonzero(~faint))


def views(samples: Samples) -> list[View]:
    """Differences in time tell something new only if rows follow each other."""
    if np.median(np.abs(samples.cleaning.memory)) < 0.15:
        return [LEVELS]
    rows = min(samples.sizes(samples.training, LEVELS))
    return [LEVELS, *(view for view in (FINEST, FAST, SLOW) if view.rows_needed <= rows)]


def _weighed(
    samples: Samples, blend: Blend, similarity: np.ndarray
) -> tuple[Blend, np.ndarray, np.ndarray]:
    """The blend with fresh weights, its similarity, and the units that they were chosen on."""
    part = patch(similarity, int(similarity.max(axis=1).argmax()), _PATCH)
    if MAGNITUDES not in blend.weights and len(part) > 4:
        weights = _weights(samples, blend.take(part), max(1, _AFFORDED // len(similarity)))
        if weights != blend.weights:
            blend = replace(blend, weights=weights)
            similarity = blend.measure(samples, samples.training)
    return blend, similarity, part


def _weights(samples: Samples, blend: Blend, most: int) -> dict[View, float]:
    options = views(samples)
    if len(options) == 1:
        return {options[0]: 1.0}
    alone = (replace(blend, weights={view: 1.0}) for view in options)
    losses = np.array([_loss(each.measure(samples, samples.training)) for each in alone])
    weights = np.exp((losses.min() - losses) / _TEMPERATURE)
    weights[weights < 0.1] = weights[np.argsort(losses)[most:]] = 0
    return {v: float(w / weights.sum()) for v, w in zip(options, weights, strict=True) if w}


def _loss(similarity: np.ndarray) -> float:
    return Neighbourhoods(similarity).embed(PLANE, steps=40).loss


def _noise(samples: Samples, blend: Blend, similarity: np.ndarray) -> float:
    """From two halves of the rows, or from the scatter of all pairs if that is less."""
    first, second = (blend.measure(samples, samples.training[k::2]) for k in (0, 1))
    some = similarity[:: len(similarity) // 256 + 1]
    scatter = 1.48 * np.median(np.abs(some - np.median(some)))
    return float(max(min((first - second).std() / 2, scatter), 1e-4))
