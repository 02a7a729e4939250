"""An assignment of features to lattice sites: its score, and its improvement.

Throughout, ``z`` is a symmetric ``(d, d)`` affinity that is largest between neighbours. An
assignment is good when z depends only on the offset between two sites.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from symlift._domains.lattice import Lattice

_MOST_ROWS = 1024  # features that are scored, or moved, at once
_MOST_ROUNDS = 25  # ends the search on data that fit no lattice


@dataclass(frozen=True)
class LatticeAssignment:
    """Feature i is at site ``sites[i]``. Sites may be empty, but none is used twice."""

    lattice: Lattice
    sites: np.ndarray

    @property
    def occupants(self) -> np.ndarray:
        """The feature at each site, or −1."""
        occupants = np.full(self.lattice.n_sites, -1)
        occupants[self.sites] = np.arange(len(self.sites))
        return occupants

    def pairs(self, ends: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The features at both ends of those pairs of sites that are occupied."""
        here, there = self.occupants[np.stack(ends)]
        both = (here >= 0) & (there >= 0)
        return here[both], there[both]


def misfit(z: np.ndarray, assignment: LatticeAssignment) -> float:
    """The share of the variation in z that offsets on the lattice leave unexplained."""
    rows = _spread_rows(len(z))
    lags = assignment.lattice.lags(assignment.sites[rows], assignment.sites)
    apart = rows[:, None] != np.arange(len(z))
    values, lags = z[rows][apart], lags[apart]
    residual = values - assignment.lattice.kernel(values, lags)[lags]
    freedom = max(len(values) - np.count_nonzero(np.bincount(lags)), 1)
    return float(residual @ residual / freedom / max(values.var(dtype=float), 1e-30))


def close_rings(z: np.ndarray, assignment: LatticeAssignment) -> LatticeAssignment:
    """Mark as periodic each axis whose two ends are as related as neighbours are."""
    flat = replace(assignment, lattice=Lattice.open(assignment.lattice.shape))

    def level(axis: int, distance: int) -> float:
        values = z[flat.pairs(flat.lattice.steps(axis, distance))]
        return float(values.mean()) if values.size else np.nan

    def closes(axis: int, size: int) -> bool:
        if size < 4:
            return False
        gap = 2 if np.isnan(level(axis, size - 1)) and size > 5 else 1  # an end may be empty
        near, across, far = level(axis, gap), level(axis, size - gap), level(axis, size // 2)
        return bool(near > far and across - far > 0.6 * (near - far))

    shape = assignment.lattice.shape
    return replace(assignment, lattice=Lattice(shape, tuple(map(closes, range(len(shape)), shape))))


def polish(z: np.ndarray, assignment: LatticeAssignment, noise: float) -> LatticeAssignment:
    """Reassign features against the fitted shift-invariant kernel until none moves.

    On a real array, distant pairs can fit the kernel better in a wrong order. So a round is
    refused if it weakens the links between neighbours by more than ``noise`` can explain.
    """
    assignment = close_rings(z, assignment)
    score = None
    for _ in range(_MOST_ROUNDS):
        movers = _weakest(z, assignment)
        places = np.concatenate(
            [assignment.sites[movers], np.flatnonzero(assignment.occupants < 0)]
        )
        sites = assignment.sites.copy()
        sites[movers] = places[linear_sum_assignment(site_costs(z, assignment, movers, places))[1]]
        moved = np.count_nonzero(sites != assignment.sites)
        if not moved:
            break
        proposal = close_rings(z, replace(assignment, sites=sites))
        before, after = (
            z[each.pairs(assignment.lattice.links())] for each in (assignment, proposal)
        )
        weakened = (before.mean() - after.mean()) * len(before) > 2 * noise * moved
        score, new_score = score or misfit(z, assignment), misfit(z, proposal)
        if weakened or new_score >= score:
            break
        assignment, score = proposal, new_score
    return assignment


def site_costs(
    z: np.ndarray, assignment: LatticeAssignment, movers: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """How badly each of ``movers`` matches the kernel at each of ``places``, the others unmoved."""
    lattice, rows = assignment.lattice, _spread_rows(len(z))
    lags = lattice.lags(assignment.sites[rows], assignment.sites)
    kernel = lattice.kernel(z[rows], lags).astype(np.float32)
    # Counting a feature as its own neighbour makes a swap of neighbours neither dear nor cheap.
    kernel[0] = kernel[1:].max()
    observed = z[movers]
    observed[np.arange(len(movers)), movers] = kernel[0]
    expected = kernel[lattice.lags(places, assignment.sites)]
    # A shared reference adds a_i + a_j to every pair, which says nothing about position.
    excess = z[rows] - kernel[lags]
    excess[np.arange(len(rows)), rows] = 0
    observed -= excess.mean(axis=0)
    observed -= observed.mean(axis=1, keepdims=True)
    expected -= expected.mean(axis=1, keepdims=True)
    return (expected**2).sum(axis=1) - 2 * observed @ expected.T


def holds_its_site(z: np.ndarray, assignment: LatticeAssignment, noise: float) -> np.ndarray:
    """For each feature, whether it fits its site better than after any exchange with another."""
    everyone = np.arange(len(z))
    cost = site_costs(z, assignment, everyone, assignment.sites)
    cost -= cost.diagonal().copy()[:, None]
    first, second = np.nonzero(np.triu(cost + cost.T <= 0, 1))
    if len(first):
        linked = np.zeros_like(z)
        linked[assignment.pairs(assignment.lattice.links())] = 1
        linked += linked.T
        gain = z @ linked
        gain -= gain.diagonal().copy()[:, None]
        change = (gain + gain.T + 2 * linked * z)[first, second]
        first, second = (side[change > -2 * noise] for side in (first, second))
    return ~np.isin(everyone, [first, second])


def _spread_rows(d: int) -> np.ndarray:
    return np.linspace(0, d - 1, min(d, _MOST_ROWS)).astype(int)


def _weakest(z: np.ndarray, assignment: LatticeAssignment) -> np.ndarray:
    """The features least related to their neighbours: all of them, on a small lattice."""
    here, there = assignment.pairs(assignment.lattice.links())
    ends = np.concatenate([here, there])
    strength = np.bincount(ends, np.tile(z[here, there], 2), len(z))
    return np.argsort(strength / np.maximum(np.bincount(ends, minlength=len(z)), 1))[:_MOST_ROWS]
