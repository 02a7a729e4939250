"""Running the neural solver, and judging its lift like any other."""

import math
from dataclasses import replace

import numpy as np

from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.screening import Screening
from symlift._core.errors import InputError, require
from symlift._domains.lattice import Shape
from symlift._lifting.dense import DENSE, dense_lift
from symlift._lifting.lifts import Lift
from symlift._lifting.neural.settings import NeuralSettings
from symlift._lifting.selection import search
from symlift._lifting.unmixing.mending import refine_proposal
from symlift._lifting.unmixing.starts.ordering import as_given
from symlift._lifting.unmixing.trials import Problem, Proposal
from symlift._lifting.whitening.features import MixedFeatures, cannot_fit, too_wide
from symlift._lifting.whitening.samples import MOST_NUMBERS

_CLOSE = 0.98  # correlation above which two lifts count as versions of one


def train_neural(
    samples: Samples,
    shape: Shape | None,
    mixing: str,
    max_iter: int,
    settings: NeuralSettings,
    device: str,
    rng: np.random.Generator,
) -> Lift:
    """Run the neural solver on the training rows, and weigh its lift like any other."""
    if obstacle := too_wide(samples.n_features):
        raise cannot_fit(obstacle)
    require("torch", "torch", 'solver="neural"')
    from symlift._lifting.neural.training import train

    seed, first = int(rng.integers(2**31)), None
    if shape is None or settings.start == "warm":
        first = search(samples, shape, mixing, max_iter, rng)
        shape = first.lattice.shape
    warm = first if settings.start == "warm" else None
    features = MixedFeatures(Screening(samples, shape))
    if obstacle := features.obstacle():
        raise cannot_fit(obstacle)
    whitened, columns = features.whitened(math.prod(shape), rng), features.columns
    if len(columns) != whitened.size or features.rank < whitened.size:
        raise InputError(
            f"The neural solver needs one independent feature for each of the {whitened.size} "
            f"sites, and {len(columns)} features span {features.rank} dimensions. "
            'Use solver="moments".'
        )
    linear = "linear" in (mixing, warm and warm.mixing)
    trained = train(
        np.concatenate(samples.gather(samples.training, columns, MOST_NUMBERS // len(columns))),
        shape,
        settings=settings,
        start=warm.components()[:, columns] if warm else None,
        periodic=warm.lattice.periodic if warm else None,
        linear=linear,
        device=device,
        seed=seed,
        verbose=samples.verbose,
    )
    proposal = Proposal(
        as_given(whitened, trained.components @ whitened.basis, shape),
        mixing=DENSE[linear],
        n_iter=int(trained.history["step"][-1]),
        trouble="" if trained.converged else trained.message,
    )
    lift = dense_lift(features, whitened, proposal, rng)
    if lift.verdict.status == "none":
        # Training noise alone fails the test, so ask whether an exact lift lies close by.
        mended = refine_proposal(
            Problem(whitened, shape, (), max_iter, rng, samples.verbose), proposal
        )
        exact = dense_lift(features, whitened, mended, rng)
        likeness = whitened.likeness(proposal.unmixing, mended.unmixing).mean()
        if exact.verdict.positive and likeness > _CLOSE:
            message = (
                f"The data are a mixed {lift.lattice}. The trained lift is not exactly shift "
                f"invariant, but has a correlation of {likeness:.3f} with a refined one that "
                "held-out samples confirm."
            )
            lift = lift.restated("approximate", message)
    return replace(lift, history=trained.history, runner_up=first.runner_up if first else None)
