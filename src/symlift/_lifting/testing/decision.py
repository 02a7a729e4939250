"""From held-out measures to a plain statement of what was found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from symlift._domains.lattice import Lattice

Status = Literal["found", "approximate", "none", "unidentifiable"]

LEAST_BLOCKS = 6
LEAST_SITES = 5
EXACT = 0.1  # asymmetry that counts as none: 1% of the variation between pairs


class Measure(NamedTuple):
    """An effect size and its standard error."""

    value: float
    noise: float

    def exceeds(self, level: float, sigmas: float) -> bool:
        return self.value - sigmas * self.noise > level

    def is_below(self, level: float, sigmas: float) -> bool:
        return self.value + sigmas * self.noise < level


@dataclass(frozen=True)
class Verdict:
    """What samples that the fit did not see say about it.

    Attributes
    ----------
    status
        ``"found"``: the lifted signal is local and shift invariant. ``"approximate"``: it is local,
        and departs measurably from shift invariance. ``"none"``: no lattice was found.
        ``"unidentifiable"``: these data could not reveal one.
    message
        The same for people, with the reason.
    evidence
        Each measure's ``value`` and ``noise``, by name.
    n_held_out
        The number of samples behind the evidence.
    """

    status: Status
    message: str
    evidence: Mapping[str, Measure]
    n_held_out: int

    def __str__(self) -> str:
        return self.message

    @property
    def positive(self) -> bool:
        """Whether the status is found or approximate."""
        return self.status in ("found", "approximate")


MEANINGS = {
    "locality": "How much more alike neighbours are than other sites, on the worst axis; 0 to 1.",
    "asymmetry": "How far correlations depend on position, and not on offset alone; 0 to 1.",
    "neighbours confirmed": "Agreement between the lattice's links and the most related pairs.",
    "margin over chance": "How many times better the data fit than stand-ins with no lattice.",
    "gain spread": "Variation in standard deviation between features, relative to its mean.",
    "offset spread": "Variation in mean between features, in standard deviations.",
    "higher-order asymmetry": "The asymmetry of nonlinear moments, which a fit cannot arrange.",
    "higher-order structure": "The size of those moments; 0 for Gaussian data.",
    "whitened locality": "The locality of magnitudes after whitening; 0 for independent sources.",
}


def judge(
    measures: Mapping[str, Measure],
    lattice: Lattice,
    blocks: list[int],
    *,
    flipped: bool = False,
    pliable: bool = False,
) -> Verdict:
    """The verdict from held-out blocks of these sizes. Higher-order measures mean a dense lift.

    A ``pliable`` lift was free to turn towards shift invariance, which brings even a wrong one
    close to it. So it is allowed no clear departure.
    """
    status, message = _decide(measures, lattice, len(blocks), flipped, pliable)
    return Verdict(status, message, measures, sum(blocks))


def _decide(
    measures: Mapping[str, Measure], lattice: Lattice, n_blocks: int, flipped: bool, pliable: bool
) -> tuple[Status, str]:
    if n_blocks < LEAST_BLOCKS:
        return (
            "unidentifiable",
            "Too few samples could be held out to test a lattice: gather 100 or more.",
        )
    if lattice.n_sites < LEAST_SITES:
        return (
            "unidentifiable",
            f"So few sites fit a lattice by chance: it takes {LEAST_SITES} or more.",
        )
    locality, asymmetry = measures["locality"], measures["asymmetry"]
    higher = measures.get("higher-order asymmetry")
    nothing = f"No lattice was found. On the best one tried, a {lattice}, "
    if not (locality.exceeds(0, 5) and locality.value > 0.02):
        return "none", nothing + "neighbours are not reliably more alike than other pairs."
    if higher and not measures["higher-order structure"].exceeds(0, 5):
        return "unidentifiable", GAUSSIAN
    if not measures.get("whitened locality", locality).exceeds(0.005, 4):
        return "none", nothing + "the signal could be independent sources, which fit any order."
    margin = measures.get("margin over chance", Measure(math.inf, 0)).value
    if margin < 1.5:
        return "none", nothing + "data with no lattice fit about as well."

    worst = max(asymmetry, higher or asymmetry)
    exact = all(
        each.is_below(EXACT, 1)
        or (each.is_below(2.5 * EXACT, 2) and not each.exceeds(EXACT / 2, 2))
        for each in (asymmetry, higher or asymmetry)
    )
    found = (
        f"The features form a {lattice}" if higher is None else f"The data are a mixed {lattice}"
    )
    if exact and margin >= 2:
        unequal = [
            name
            for name in ("gain", "offset")
            if measures.get(f"{name} spread", Measure(0, 0)).exceeds(EXACT, 2)
        ] + ["polarity"] * flipped
        if unequal:
            kinds = " and ".join(unequal)
            return (
                "approximate",
                f"{found}, shift invariant but for channels that differ in {kinds}.",
            )
        return "found", f"{found}: on held-out samples the signal is local and shift invariant."

    confirmed = measures["neighbours confirmed"].value
    allowed = 0.4 if higher else 0.75 if confirmed >= 0.9 else 0.45 if confirmed >= 0.75 else 0.25
    flawed = pliable and worst.exceeds(2 * EXACT, 2)
    if worst.is_below(allowed, 2) and not flawed and lattice.n_sites >= 2 * LEAST_SITES:
        if not worst.exceeds(EXACT / 2, 2):
            return (
                "approximate",
                f"{found}, but more samples are needed to call it shift invariant.",
            )
        return "approximate", (
            f"{found}, but the signal is only roughly shift invariant: "
            f"its asymmetry is {worst.value:.2f} on a scale from 0 to 1."
        )
    return "none", nothing + f"the signal is not shift invariant (asymmetry {worst.value:.2f})."


GAUSSIAN = (
    "No reordering of the features shows a lattice, and the data are too nearly Gaussian to reveal "
    "a mixed one: some rotation makes any covariance look shift invariant."
)
UNRELATED = (
    "No two features are measurably related, so every arrangement of them fits equally well."
)
