"""The statement of what was found, and the measures behind it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Status = Literal["found", "approximate", "none", "unidentifiable"]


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
