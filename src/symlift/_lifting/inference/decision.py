"""From held-out measures to a verdict on a permutation, and the rules that all lifts share."""

import math
from collections.abc import Mapping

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


def judge_permutation(
    weighed: Verdict, confirmation: Verdict, lattice: Lattice, flipped: bool, n_doubtful: int
) -> Verdict:
    """``confirmation`` decides if there is a lattice, and shift invariance only how exact it is."""
    measures, claim = weighed.evidence, f"The features form a {lattice}"
    levels = {"asymmetry": exact_level(measures["asymmetry"])}
    levels |= {name: EXACT + 2 * measures[name].noise for name in ("gain spread", "offset spread")}
    unequal = [name for name in levels if measures[name].value >= levels[name]]
    outcome: tuple[Status, str]
    if confirmation.status == "unidentifiable":
        outcome = "unidentifiable", f"These data cannot show a lattice: {confirmation.message}"
    elif not confirmation.positive:
        outcome = refusal(lattice, confirmation.message)
    elif n_doubtful > MOST_DOUBTFUL * lattice.n_sites:
        outcome = refusal(lattice, f"the places of {n_doubtful} features are in doubt.")
    elif "asymmetry" in unequal:
        outcome = _rough(claim, measures["asymmetry"])
    elif n_doubtful:
        outcome = "approximate", f"{claim}."
    elif kinds := " and ".join([name.split()[0] for name in unequal] + ["polarity"] * flipped):
        outcome = (
            "approximate",
            f"{claim}, shift invariant but for channels that differ in {kinds}.",
        )
    else:
        outcome = "found", f"{claim}: on held-out samples the signal is local and shift invariant."
    status, message = outcome
    if n_doubtful and status == "approximate":
        message += f" The places of {n_doubtful} features are in doubt:"
        message += " their stability is 0.5 or less."
    evidence = {**confirmation.evidence, **measures}
    return Verdict(
        status, message, evidence, weighed.n_held_out, {**confirmation.thresholds, **levels}
    )


def confirm_by_invariance(
    measures: Mapping[str, Measure], lattice: Lattice, n_blocks: int
) -> Verdict:
    """Correlations alone confirm a lattice if they are local, and shift invariant beyond chance."""
    levels = {"locality": locality_level(measures["locality"])}
    levels |= {"margin over chance": MARGIN} if "margin over chance" in measures else {}
    if reason := untestable(lattice, n_blocks):
        return Verdict("unidentifiable", reason[0].lower() + reason[1:], measures)
    if not is_local(measures["locality"]):
        reason = NOT_LOCAL
    elif not is_exact(measures["asymmetry"]):
        reason = "the signal is not shift invariant."
    elif measures.get("margin over chance", Measure(math.inf, 0)).value < MARGIN:
        reason = "data with no lattice fit about as well."
    return Verdict("none" if reason else "found", reason, measures, thresholds=levels)


def untestable(lattice: Lattice, n_blocks: int) -> str:
    """Why no test of this lattice could succeed, or nothing if one could."""
    if n_blocks < LEAST_BLOCKS:
        return "Too few samples could be held out to test a lattice: gather 100 or more."
    if lattice.n_sites < LEAST_SITES:
        return f"So few sites fit a lattice by chance: it takes {LEAST_SITES} or more."
    return ""


def locality_level(locality: Measure) -> float:
    """A locality must stand clear of its noise, and be more than a trace."""
    return max(SIGMAS * locality.noise, 0.02)


def is_local(locality: Measure) -> bool:
    return locality.value > locality_level(locality)


def exact_level(asymmetry: Measure) -> float:
    """An asymmetry counts as none if it is negligible, or else small and no more than noise."""
    noise = asymmetry.noise
    return max(EXACT - noise, min(2.5 * EXACT - 2 * noise, EXACT / 2 + 2 * noise), 0.0)


def is_exact(asymmetry: Measure) -> bool:
    return asymmetry.value < exact_level(asymmetry)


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
