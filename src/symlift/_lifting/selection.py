"""Choosing among lifts: the simplest kind of mixing first, with held-out evidence as the judge."""

import math

import numpy as np

from symlift._domains.lattice import Shape
from symlift._lifting.assessment import permutation_lift
from symlift._lifting.dense import DENSE, challenge, unmix
from symlift._lifting.moments.blocks import Samples
from symlift._lifting.moments.screening import Survey
from symlift._lifting.placement.grids import LEAST_FILLED
from symlift._lifting.results import Lift
from symlift._lifting.testing.decision import EXACT, UNRELATED
from symlift._lifting.unmixing.features import MixedFeatures
from symlift._lifting.validation import shape_mismatch


def search(
    samples: Samples, shape: Shape | None, mixing: str, max_iter: int, rng: np.random.Generator
) -> Lift:
    """The simplest lift that held-out samples confirm or, failing that, the best one."""
    survey = Survey(samples, shape)
    features = MixedFeatures(survey)
    if mixing in DENSE:
        return unmix(features, (mixing,), max_iter, rng)
    if not _fits(survey):
        if mixing == "permutation" or features.obstacle():
            assert shape is not None
            unused = f" ({len(survey.aside)} more were set aside)" if survey.aside else ""
            raise shape_mismatch(shape, f"{len(survey.live)} features{unused}")
        return unmix(features, DENSE, max_iter, rng)

    best = permutation_lift(survey, rng)
    if not survey.related and not best.verdict.positive:
        # Features that are uncorrelated may still be loud together.
        loud = Survey(Samples(samples.X, samples.names, samples.verbose, magnitudes=True), shape)
        if not loud.related:
            return best.restated("unidentifiable", UNRELATED)
        if _fits(loud):
            best = min(best, permutation_lift(loud, rng), key=lambda lift: lift.standing)
    invariant = best.verdict.positive and best.verdict.evidence["asymmetry"].is_below(EXACT, 1)
    if mixing == "permutation" or invariant or best.verdict.status == "found":
        return best
    return challenge(best, features, max_iter, rng)


def _fits(survey: Survey) -> bool:
    return not survey.shape or LEAST_FILLED <= len(survey.live) / math.prod(survey.shape) <= 1
