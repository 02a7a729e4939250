"""Choosing among lifts: the simplest kind of mixing first, with held-out evidence as the judge."""

import math

import numpy as np

from symlift._arrays.inference import wording
from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.screening import Screening, plainly_unrelated
from symlift._domains.lattice import Shape
from symlift._lifting.dense import DENSE, challenge, unmix
from symlift._lifting.lattices.grids import LEAST_FILLED
from symlift._lifting.lifts import Lift
from symlift._lifting.permutation import permutation_lift, unrelated_lift
from symlift._lifting.validation import shape_mismatch
from symlift._lifting.whitening.features import MixedFeatures


def search(
    samples: Samples, shape: Shape | None, mixing: str, max_iter: int, rng: np.random.Generator
) -> Lift:
    """The simplest lift that held-out samples confirm or, failing that, the best one."""
    d = samples.n_features
    if mixing not in DENSE and (not shape or d <= math.prod(shape)) and plainly_unrelated(samples):
        return unrelated_lift(shape, d, samples.count(samples.held_out))
    screening = Screening(samples, shape)
    features = MixedFeatures(screening)
    if mixing in DENSE:
        return unmix(features, (mixing,), max_iter, rng)
    if not _fits(screening):
        if mixing == "permutation" or features.obstacle():
            assert shape is not None
            unused = f" ({len(screening.aside)} more were set aside)" if screening.aside else ""
            raise shape_mismatch(shape, f"{len(screening.live)} features{unused}")
        return unmix(features, DENSE, max_iter, rng)

    chosen = screening.fallback()
    chosen = chosen if _fits(chosen) else screening
    outcome = permutation_lift(chosen, rng)
    best = outcome.lift
    if not (best.verdict.positive or outcome.mapped or chosen.related):
        return best if chosen.slow else best.restated("unidentifiable", wording.UNRELATED)
    # Features that have a layout as they are were not densely mixed.
    if mixing == "permutation" or (outcome.mapped and (chosen is screening or best.standing == 0)):
        return best.restated(
            best.verdict.status, best.verdict.message + wording.cleaned(chosen.samples)
        )
    return challenge(best, features, max_iter, rng)


def _fits(screening: Screening) -> bool:
    """Channels that were set aside may have had sites of their own."""
    if not screening.shape:
        return True
    n_sites, d = math.prod(screening.shape), screening.samples.n_features
    return len(screening.live) <= n_sites <= min(d / LEAST_FILLED, 3 * len(screening.live))
