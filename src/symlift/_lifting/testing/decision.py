"""From held-out measures to a verdict on a permutation, and the rules that all lifts share."""

import math
from collections.abc import Mapping

from symlift._domains.lattice import Lattice
from symlift._lifting.testing.verdict import Measure, Status, Verdict

LEAST_BLOCKS = 6
LEAST_SITES = 5
EXACT = 0.1  # asymmetry that counts as none: 1% of the variation between pairs

NOT_LOCAL = "neighbours are not reliably more alike than other pairs."
UNRELATED = (
    "No two features are measurably related, so every arrangement of them fits equally well."
)


def judge_permutation(
    measures: Mapping[str, Measure], lattice: Lattice, blocks: list[int], *, flipped: bool
) -> Verdict:
    """The verdict from held-out blocks of these sizes."""
    status, message = _decide(measures, lattice, len(blocks), flipped)
    return Verdict(status, message, measures, sum(blocks))


def untestable(lattice: Lattice, n_blocks: int) -> str:
    """Why no test of this lattice could succeed, or nothing if one could."""
    if n_blocks < LEAST_BLOCKS:
        return "Too few samples could be held out to test a lattice: gather 100 or more."
    if lattice.n_sites < LEAST_SITES:
        return f"So few sites fit a lattice by chance: it takes {LEAST_SITES} or more."
    return ""


def is_local(locality: Measure) -> bool:
    return locality.exceeds(0, 5) and locality.value > 0.02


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
    if not asymmetry.exceeds(EXACT / 2, 2):
        return "approximate", f"{claim}, but more samples are needed to call it shift invariant."
    return "approximate", (
        f"{claim}, but the signal is only roughly shift invariant: "
        f"its asymmetry is {asymmetry.value:.2f} on a scale from 0 to 1."
    )


def _decide(
    measures: Mapping[str, Measure], lattice: Lattice, n_blocks: int, flipped: bool
) -> tuple[Status, str]:
    if reason := untestable(lattice, n_blocks):
        return "unidentifiable", reason
    if not is_local(measures["locality"]):
        return refusal(lattice, NOT_LOCAL)
    margin = measures.get("margin over chance", Measure(math.inf, 0)).value
    if margin < 1.5:
        return refusal(lattice, "data with no lattice fit about as well.")

    claim = f"The features form a {lattice}"
    if is_exact(measures["asymmetry"]) and margin >= 2:
        unequal = [
            name for name in ("gain", "offset") if measures[f"{name} spread"].exceeds(EXACT, 2)
        ] + ["polarity"] * flipped
        if unequal:
            kinds = " and ".join(unequal)
            return (
                "approximate",
                f"{claim}, shift invariant but for channels that differ in {kinds}.",
            )
        return "found", f"{claim}: on held-out samples the signal is local and shift invariant."

    confirmed = measures["neighbours confirmed"].value
    allowed = 0.75 if confirmed >= 0.9 else 0.45 if confirmed >= 0.75 else 0.25
    return inexact(claim, measures["asymmetry"], allowed, lattice)
