"""Where the channels are, whether a search found it or a user said so."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from symlift._domains.geometry import Domain


@dataclass(frozen=True)
class Placement:
    """Unit i, a channel or the mean of the channels of one site, is at ``positions[sites[i]]``.

    ``groups`` labels separate arrays. The positions are ``fixed`` if they were given, and not
    fitted. ``rivals`` are other choices of ``sites`` that the search ended at.
    """

    domain: Domain
    positions: np.ndarray
    sites: np.ndarray
    groups: np.ndarray
    fixed: bool
    rivals: list[np.ndarray] = field(default_factory=list)

    @property
    def points(self) -> np.ndarray:
        return self.positions[self.sites]

    def take(self, units: np.ndarray) -> Self:
        return replace(self, sites=self.sites[units], groups=self.groups[units], rivals=[])
