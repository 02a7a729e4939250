"""Measuring and judging a dense lift, whose covariance alone could have been manufactured."""

from collections.abc import Callable, Mapping

import numpy as np

from symlift._arrays.moments.channels import correlation
from symlift._core.linalg import polar
from symlift._core.verdict import Measure, Status, Verdict
from symlift._domains.lattice import Lattice
from symlift._lifting.inference import decision
from symlift._lifting.inference.statistics import Evidence, Tally, root_ratio
from symlift._lifting.lattices.assignment import LatticeAssignment
from symlift._lifting.unmixing.starts.ordering import can_alternate
from symlift._lifting.unmixing.stationarity import (
    LocalMoment,
    block_products,
    local_moments,
    stationary_covariance,
)
from symlift._lifting.unmixing.trials import Proposal
from symlift._lifting.whitening.samples import WhitenedSamples

_EDGES = 0.3  # asymmetry at the outermost sites that a wrong phase exceeds

GAUSSIAN = (  # the message of every fit that only second moments could support
    "No reordering of the features shows a lattice, and the data are too nearly Gaussian to reveal "
    "a mixed one: some rotation makes any covariance look shift invariant."
)


def weigh_proposal(
    whitened: WhitenedSamples, proposal: Proposal, rng: np.random.Generator
) -> Evidence:
    """The held-out evidence for a dense lift."""
    lattice, lift = proposal.lattice, whitened.on_whitened(proposal.unmixing)
    blocks = np.array([lift @ np.cov(z.T, dtype=np.float32) @ lift.T for z in whitened.held_out])
    tally = _tally(blocks, lattice)
    measures, covariance = tally.measures(), whitened.covariance(proposal.unmixing)
    if not decision.is_local(measures["locality"]):
        measures["locality"] = _oscillating_locality(blocks, covariance, lattice)
    stationary = stationary_covariance(covariance, lattice)
    moments = local_moments(whitened.held_out, lift, lattice, stationary, control=rng)
    even, odd = (block_products([moment]) for moment in moments)
    departure, whole = even + odd
    per_site = np.full_like(whole, lattice.n_sites)
    measures |= {
        "higher-order asymmetry": root_ratio(departure, whole),
        "higher-order structure": root_ratio(whole, per_site),
        "skew": root_ratio(even[1] - even[0], per_site),
    }
    if not proposal.pinned and not all(lattice.periodic):
        plain = local_moments(whitened.held_out, lift, lattice, stationary, sharpened=False)
        measures["edge asymmetry"] = _edge_asymmetry(moments + plain, lattice)
    if not proposal.pinned and proposal.mixing == "linear":
        measures["whitened locality"] = _whitened_locality(whitened, lift, lattice)
    return Evidence(measures, tally.profile())


def judge_dense(measures: Mapping[str, Measure], proposal: Proposal, blocks: list[int]) -> Verdict:
    """The verdict from held-out blocks of these sizes."""
    status, message = _decide(measures, proposal, len(blocks))
    if status in ("found", "approximate") and (doubts := _undetermined(measures, proposal)):
        status, message = "approximate", " ".join([message, *doubts])
    return Verdict(status, message, measures, sum(blocks), _levels(measures))


def _levels(measures: Mapping[str, Measure]) -> dict[str, float]:
    """The level that each measure is held to, given its noise."""
    rules: dict[str, Callable[[Measure], float]] = {
        "locality": decision.locality_level,
        "asymmetry": decision.exact_level,
        "higher-order asymmetry": decision.exact_level,
        "higher-order structure": lambda measure: 5 * measure.noise,
        # The lift's own error links independent sources, by about four times the held-out noise.
        "whitened locality": lambda measure: 0.005 + 12 * measure.noise,
        "edge asymmetry": lambda measure: _EDGES - measure.noise,
        "skew": lambda measure: 4 * measure.noise,
    }
    return {name: rule(measures[name]) for name, rule in rules.items() if name in measures}


def _exceeds(measures: Mapping[str, Measure], name: str) -> bool:
    return measures[name].value > _levels(measures)[name]


def _decide(
    measures: Mapping[str, Measure], proposal: Proposal, n_blocks: int
) -> tuple[Status, str]:
    lattice = proposal.lattice
    if reason := decision.untestable(lattice, n_blocks):
        return "unidentifiable", reason
    if not decision.is_local(measures["locality"]):
        return decision.refusal(lattice, decision.NOT_LOCAL)
    if not _exceeds(measures, "higher-order structure"):
        return "unidentifiable", GAUSSIAN
    if "whitened locality" in measures and not _exceeds(measures, "whitened locality"):
        reason = "the signal could be independent sources, which fit any order."
        return decision.refusal(lattice, reason)

    claim = f"The data are a mixed {lattice}"
    asymmetries = measures["asymmetry"], measures["higher-order asymmetry"]
    if all(map(decision.is_exact, asymmetries)):
        return "found", f"{claim}: on held-out samples the signal is local and shift invariant."
    worst = max(asymmetries)
    bounded = _at_two_errors(worst) if proposal.clean else worst
    rough = bounded.is_below(0.4, 2) and lattice.n_sites >= 2 * decision.LEAST_SITES
    if (proposal.clean or proposal.pinned) and not (rough or worst.exceeds(2 * decision.EXACT, 3)):
        return "unidentifiable", (
            f"The training samples fit a mixed {lattice}, but the held-out ones are too few or "
            "too noisy to confirm it. Gather more samples."
        )
    # Refinement brings even a wrong lift close to shift invariance, so it is allowed little.
    rigid = proposal.pinned and proposal.mixing == "orthogonal"
    flawed = not rigid and worst.exceeds(2 * decision.EXACT, 2)
    return decision.inexact(claim, bounded, 0 if flawed else 0.4, lattice)


def _at_two_errors(root: Measure) -> Measure:
    """A square root whose noise, when doubled, reaches two standard errors of its square.

    Near zero, doubling the root's own noise would reach four.
    """
    upper = np.sqrt(2 * (root.value + root.noise) ** 2 - root.value**2)
    return Measure(root.value, float(upper - root.value) / 2)


def _undetermined(measures: Mapping[str, Measure], proposal: Proposal) -> list[str]:
    """Each way in which a shift-invariant lift may still differ from the hidden signal."""
    doubts = []
    if not proposal.pinned:
        if proposal.mixing == "linear":
            doubts.append(
                "A filter is left undetermined: under a linear mixing, a blurred or sharpened "
                "signal fits as well. The lift takes the mixing that is closest to a rotation."
            )
        elif any(proposal.lattice.periodic):
            doubts.append(
                "A filter is left undetermined: on a closed axis, a signal whose waves are "
                "shifted in phase fits as well."
            )
        elif _exceeds(measures, "edge asymmetry"):
            doubts.append(
                "A filter is left undetermined: only the edges of the lattice fix the phases of "
                "the signal's waves, and these samples do not confirm the edges."
            )
    if any(can_alternate(proposal.lattice)) and not _exceeds(measures, "skew"):
        doubts.append(
            "The signal has no skew, so it fits as well with every second site negated. The lift "
            "takes neighbours to be alike."
        )
    return doubts


def _edge_asymmetry(moments: list[LocalMoment], lattice: Lattice) -> Measure:
    """The higher-order asymmetry at the outermost sites, where a wrong phase shows."""
    ends = (lattice.coordinates == 0) | (lattice.coordinates == np.subtract(lattice.shape, 1))
    edges = np.flatnonzero((ends & ~np.array(lattice.periodic)).any(axis=1))
    departure = np.sum([moment.fit.products_at(moment.blocks, edges) for moment in moments], axis=0)
    return root_ratio(departure, block_products(moments)[1] * len(edges) / lattice.n_sites)


def _oscillating_locality(blocks: np.ndarray, training: np.ndarray, lattice: Lattice) -> Measure:
    """The locality of a signal whose correlation swings with distance, on the worst axis.

    It is taken at the near distance, and with the sign, at which the training rows show most.
    """
    held_out, seen, by_axis = correlation(blocks), correlation(training), []
    for axis, size in enumerate(lattice.shape):
        if size < 8:
            return Measure(0.0, np.inf)
        far = lattice.steps(axis, size // 2)
        near = max((lattice.steps(axis, k) for k in (1, 2, 3)), key=lambda k: abs(seen[k].mean()))
        level = np.sign(seen[near].mean()) * held_out[:, *near].mean(axis=1)
        gaps = level - abs(held_out[:, *far].mean())
        by_axis.append(
            Measure(float(gaps.mean()), float(gaps.std() / max(len(gaps) - 1, 1) ** 0.5))
        )
    return min(by_axis, key=lambda measure: measure.value - 5 * measure.noise)


def _whitened_locality(whitened: WhitenedSamples, lift: np.ndarray, lattice: Lattice) -> Measure:
    """The locality of the whitened signal's magnitudes, which no recolouring can manufacture."""
    whitening = polar(lift).astype(np.float32)
    blocks = [np.cov(np.abs(whitening @ z.T), dtype=np.float32) for z in whitened.held_out]
    return _tally(np.array(blocks), lattice).measures()["locality"]


def _tally(blocks: np.ndarray, lattice: Lattice) -> Tally:
    tally = Tally(lattice)
    tally.add(blocks, LatticeAssignment(lattice, np.arange(lattice.n_sites)))
    return tally
