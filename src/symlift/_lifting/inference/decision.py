"""From held-out measures to a verdict on a permutation, and the rules that all lifts share."""

import math
from dataclasses import replace

from symlift._arrays.inference.thresholds import (
    EXACT,
    LEAST_BLOCKS,
    LEAST_SITES,
    MARGIN,
    MOST_DOUBTFUL,
    SIGMAS,
)
from symlift._core.verdict import Measure, Status, Verdict
from symlift._domains.lattice import Lattice

NOT_LOCAL = "neighbours are not reliably more alike than other pairs."


def judge_exact(weighed: Verdict, lattice: Lattice, n_blocks: int, flipped: bool) -> Verdict:
    """Decide from correlations alone, which confirm a lattice only if they are shift invariant."""
    measures = weighed.evidence
    levels = {"locality": SIGMAS * measures["locality"].noise, "asymmetry": EXACT}
    levels |= {"margin over chance": MARGIN} if "margin over chance" in measures else {}
    if reason := untestable(lattice, n_blocks):
        outcome: tuple[Status, str] = "unidentifiable", reason
    elif not is_local(measures["locality"]):
        outcome = refusal(lattice, NOT_LOCAL)
    elif not is_exact(measures["asymmetry"]):
        outcome = refusal(lattice, "the signal is not shift invariant.")
    elif measures.get("margin over chance", Measure(math.inf, 0)).value < MARGIN:
        outcome = refusal(lattice, "data with no lattice fit about as well.")
    else:
        outcome = _invariant(weighed, lattice, flipped)
    return replace(weighed, status=outcome[0], message=outcome[1], thresholds=levels)


def judge_mapped(
    weighed: Verdict, mapped: Verdict, lattice: Lattice, flipped: bool, n_doubtful: int
) -> Verdict:
    """The verdict on the map decides if there is a lattice, and shift invariance only how exact."""
    asymmetry, claim = weighed.evidence["asymmetry"], f"The features form a {lattice}"
    doubts = f" The places of {n_doubtful} features are in doubt: their stability is 0.5 or less."
    if mapped.status == "unidentifiable":
        outcome: tuple[Status, str] = (
            mapped.status,
            f"These data cannot show a lattice: {mapped.message}",
        )
    elif not mapped.positive:
        outcome = refusal(lattice, mapped.message)
    elif n_doubtful > MOST_DOUBTFUL * lattice.n_sites:
        outcome = refusal(lattice, f"the places of {n_doubtful} features are in doubt.")
    elif not is_exact(asymmetry):
        outcome = _rough(claim, asymmetry)
    elif n_doubtful:
        outcome = "approximate", f"{claim}."
    else:
        outcome = _invariant(weighed, lattice, flipped)
    message = outcome[1] + doubts * (n_doubtful > 0 and outcome[0] == "approximate")
    evidence, levels = (
        {**mapped.evidence, **weighed.evidence},
        {**mapped.thresholds, "asymmetry": EXACT},
    )
    return Verdict(outcome[0], message, evidence, weighed.n_held_out, levels)


def untestable(lattice: Lattice, n_blocks: int) -> str:
    """Why no test of this lattice could succeed, or nothing if one could."""
    if n_blocks < LEAST_BLOCKS:
        return "Too few samples could be held out to test a lattice: gather 100 or more."
    if lattice.n_sites < LEAST_SITES:
        return f"So few sites fit a lattice by chance: it takes {LEAST_SITES} or more."
    return ""


def is_local(locality: Measure) -> bool:
    return locality.exceeds(0, SIGMAS) and locality.value > 0.02


def is_exact(asymmetry: Measure) -> bool:
    """Whether an asymmetry is negligible, or else small and no more than noise."""
    return asymmetry.is_below(EXACT, 1) or (
        asymmetry.is_below(2.5 * EXACT, 2) and not asymmetry.exceeds(EXACT / 2, 2)
    )


def refusal(lattice: Lattice, reason: str) -> tuple[Status, str]:
    return "none", f"No lattice was found. On the best one tried, a {lattice}, {reason}"


def inexact(claim: str, asymmetry: Measure, allowed: float, lattice: Lattice) -> tuple[Status, str]:
    """The outcome for a local signal that was not shown to be exactly shift invariant."""
    if not asymmetry.is_below(allowed, 2) or lattice.n_sites < 2 * LEAST_SITES:
        reason = f"the signal is not shift invariant (asymmetry {asymmetry.value:.2f})."
        return refusal(lattice, reason)
    return _rough(claim, asymmetry)


def _rough(claim: str, asymmetry: Measure) -> tuple[Status, str]:
    if not asymmetry.exceeds(EXACT / 2, 2):
        return "approximate", f"{claim}, but more samples are needed to call it shift invariant."
    return "approximate", (
        f"{claim}, but the signal is only roughly shift invariant: "
        f"its asymmetry is {asymmetry.value:.2f} on a scale from 0 to 1."
    )


def _invariant(weighed: Verdict, lattice: Lattice, flipped: bool) -> tuple[Status, str]:
    claim = f"The features form a {lattice}"
    unequal = [n for n in ("gain", "offset") if weighed.evidence[f"{n} spread"].exceeds(EXACT, 2)]
    if kinds := " and ".join(unequal + ["polarity"] * flipped):
        return "approximate", f"{claim}, shift invariant but for channels that differ in {kinds}."
    return "found", f"{claim}: on held-out samples the signal is local and shift invariant."
