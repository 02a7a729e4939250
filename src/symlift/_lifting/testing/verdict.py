"""The statement of what was found, and the measures behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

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
    """What rows that the fit did not see say about its answer.

    Attributes
    ----------
    status : str
        ``"found"``: the layout is confirmed, and the signal is the same all over it.
        ``"approximate"``: the layout is confirmed, but the signal varies from place to place or
        some channels are in doubt. ``"none"``: no layout was found. ``"unidentifiable"``: these
        data could not reveal one.
    message : str
        The same for people, with the reason.
    evidence : mapping
        Each measure by name, with its ``value`` and its standard error, ``noise``.
    n_held_out : int
        The number of rows behind the evidence.
    thresholds : mapping
        The level that a measure was held to, for those measures that decide the status.
    """

    status: Status
    message: str
    evidence: Mapping[str, Measure]
    n_held_out: int
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def _export(self) -> dict[str, Any]:
        return vars(self) | {"evidence": dict(self.evidence), "thresholds": dict(self.thresholds)}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        evidence = {name: Measure(*pair) for name, pair in state["evidence"].items()}
        restored: dict[str, Any] = state | {"evidence": evidence}
        return cls(**restored)

    def __str__(self) -> str:
        return self.message

    @property
    def positive(self) -> bool:
        """Whether the status is found or approximate."""
        return self.status in ("found", "approximate")


MEANINGS = {
    "gain over its standard error": "How steadily the repair helps, across blocks of rows.",
    "share of the ideal gain": "What the repair gains, over what it would on an ideal array.",
    "share in the weakest view": "The same share, in the view of the data that supports it least.",
    "gain over the misfit": "What the repair gains, over the scatter about the map's prediction.",
    "map fit": "How well distances on the map predict similarities between channels; 0 to 1.",
    "lead over chance": "How far the map fit exceeds the fit of stand-ins that have no layout.",
    "lead over clusters": "How far the map fit exceeds the fit of nested clusters of channels.",
    "loops": "The strength of the links that close loops, which a branching tree lacks.",
    "fit against a free map": "The map fit, as a share of what freely chosen positions reach.",
    "locality": "How much more alike neighbours are than other sites, on the worst axis; 0 to 1.",
    "asymmetry": "How far correlations depend on position, and not on offset alone; 0 to 1.",
    "neighbours confirmed": "Agreement between the lattice's links and the most related pairs.",
    "margin over chance": "How many times better the data fit than stand-ins with no lattice.",
    "gain spread": "Variation in standard deviation between features, relative to its mean.",
    "offset spread": "Variation in mean between features, in standard deviations.",
    "higher-order asymmetry": "The asymmetry of nonlinear moments, which a fit cannot arrange.",
    "higher-order structure": "The size of those moments; 0 for Gaussian data.",
    "skew": "The part of those moments that changes sign with the signal; 0 if it is symmetric.",
    "edge asymmetry": "The higher-order asymmetry at the edges, where a wrong phase shows.",
    "whitened locality": "The locality of magnitudes after whitening; 0 for independent sources.",
}
