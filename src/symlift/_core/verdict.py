"""The statement of what was found, and the measures behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Status = Literal["found", "approximate", "none", "unidentifiable", "inconclusive"]


class Measure(NamedTuple):
    """One piece of the evidence behind a :class:`Verdict`.

    Attributes
    ----------
    value : float
        What was measured.
    noise : float
        Its standard error, or NaN if it has none.
    """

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
        ``"found"``: the answer is confirmed. ``"approximate"``: it holds, but only roughly or with
        some parts in doubt. ``"none"``: the data reject every answer that was tried.
        ``"unidentifiable"``: data of this kind cannot reveal one. ``"inconclusive"``: the test
        lacked the power to decide. Each estimator says which of these it gives.
    message : str
        The same for people, with the reason.
    evidence : mapping
        Each :class:`Measure` by name.
    n_held_out : int
        The number of rows behind the evidence.
    thresholds : mapping
        For each measure that decides the status, the level that its ``value`` was compared with.
    """

    status: Status
    message: str
    evidence: Mapping[str, Measure] = field(default_factory=dict)
    n_held_out: int = 0
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.message

    @property
    def positive(self) -> bool:
        """Whether the status is found or approximate."""
        return self.status in ("found", "approximate")
