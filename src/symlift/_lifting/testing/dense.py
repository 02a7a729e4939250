"""Measuring and judging a dense lift, whose covariance alone could have been manufactured."""

from collections.abc import Mapping

import numpy as np

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice
from symlift._lifting.moments.whitening import Cloud
from symlift._lifting.placement.seating import Seating
from symlift._lifting.testing import decision
from symlift._lifting.testing.statistics import Evidence, Tally, root_ratio
from symlift._lifting.testing.verdict import Measure, Status, Verdict
from symlift._lifting.unmixing.stationarity import (
    block_products,
    local_moments,
    stationary_covariance,
)

GAUSSIAN = (
    "No reordering of the features shows a lattice, and the data are too nearly Gaussian to reveal "
    "a mixed one: some rotation makes any covariance look shift invariant."
)


def weigh_frame(
    cloud: Cloud, frame: np.ndarray, lattice: Lattice, rng: np.random.Generator
) -> Evidence:
    """Evidence for a dense frame, whose covariance alone could have been manufactured."""
    lift = cloud.on_whitened(frame)
    blocks = np.array([lift @ np.cov(z.T, dtype=np.float32) @ lift.T for z in cloud.held_out])
    tally = Tally(lattice)
    tally.add(blocks, Seating(lattice, np.arange(lattice.n_sites)))
    stationary = stationary_covariance(cloud.covariance(frame), lattice)
    moments = local_moments(cloud.held_out, lift, lattice, stationary, control=rng)
    departure, whole = block_products(moments)
    per_site = np.full_like(whole, lattice.n_sites)
    higher = {
        "higher-order asymmetry": root_ratio(departure, whole),
        "higher-order structure": root_ratio(whole, per_site),
    }
    return Evidence(tally.measures() | higher, tally.profile())


def whitened_locality(cloud: Cloud, frame: np.ndarray, lattice: Lattice) -> Measure:
    """The locality of the whitened signal's magnitudes, which no recolouring can manufacture."""
    whitening = polar(cloud.on_whitened(frame)).astype(np.float32)
    tally = Tally(lattice)
    blocks = [np.cov(np.abs(whitening @ z.T), dtype=np.float32) for z in cloud.held_out]
    tally.add(np.array(blocks), Seating(lattice, np.arange(lattice.n_sites)))
    return tally.measures()["locality"]


def judge_dense(
    measures: Mapping[str, Measure], lattice: Lattice, blocks: list[int], *, pliable: bool
) -> Verdict:
    """The verdict from held-out blocks of these sizes.

    A ``pliable`` lift was free to turn towards shift invariance, which brings even a wrong one
    close to it. So it is allowed no clear departure.
    """
    status, message = _decide(measures, lattice, len(blocks), pliable)
    return Verdict(status, message, measures, sum(blocks))


def _decide(
    measures: Mapping[str, Measure], lattice: Lattice, n_blocks: int, pliable: bool
) -> tuple[Status, str]:
    if reason := decision.untestable(lattice, n_blocks):
        return "unidentifiable", reason
    if not decision.is_local(measures["locality"]):
        return decision.refusal(lattice, decision.NOT_LOCAL)
    if not measures["higher-order structure"].exceeds(0, 5):
        return "unidentifiable", GAUSSIAN
    if not measures.get("whitened locality", measures["locality"]).exceeds(0.005, 4):
        reason = "the signal could be independent sources, which fit any order."
        return decision.refusal(lattice, reason)

    claim = f"The data are a mixed {lattice}"
    asymmetries = measures["asymmetry"], measures["higher-order asymmetry"]
    if all(map(decision.is_exact, asymmetries)):
        return "found", f"{claim}: on held-out samples the signal is local and shift invariant."
    worst = max(asymmetries)
    flawed = pliable and worst.exceeds(2 * decision.EXACT, 2)
    return decision.inexact(claim, worst, 0 if flawed else 0.4, lattice)
