"""Growing a grid like a crystal, from one cell outwards on the unbounded lattice.

The result is an integer position for each feature. Its size, its outline and any axes that close
are not assumed; they emerge.
"""

import heapq
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

_SEED_TRIALS = 60  # cells, among which some are far from any edge or flaw


def adjacent_pairs(z: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Pairs ``(m, 2)``, in both orders, for which no third feature is closer to both.

    On a rectangular grid these are the links along its axes, however unequal their spacing.
    """
    closer = np.tri(nearest.shape[1], k=-1, dtype=bool)
    pairs: set[tuple[int, int]] = set()
    for feature, near in enumerate(nearest):
        blocked = closer & (z[near[:, None], near] > z[feature, near][:, None])
        for other in near[~blocked.any(axis=1)].tolist():
            pairs |= {(feature, other), (other, feature)}
    return np.array(sorted(pairs))


def seed_cells(
    z: np.ndarray, adjacent: np.ndarray, ndim: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Squares or cubes of adjacent features, each of shape ``(2,) * ndim``, most regular first."""
    neighbours: list[set[int]] = [set() for _ in z]
    for a, b in adjacent.tolist():
        neighbours[a].add(b)
    cells: dict[frozenset[int], np.ndarray] = {}
    for corner in rng.permutation(len(z))[: 10 * _SEED_TRIALS].tolist():
        arms = sorted(neighbours[corner], key=lambda other: -z[corner, other])[: 2 * ndim + 1]
        cell = next(_complete(corner, arms, neighbours, ndim), None)
        if cell is not None:
            cells[frozenset(cell.flat)] = cell
        if len(cells) == _SEED_TRIALS:
            break

    def irregularity(cell: np.ndarray) -> float:
        edges = np.stack([z[cell.take(0, a), cell.take(1, a)].ravel() for a in range(ndim)])
        return float(np.ptp(edges, axis=1).sum() - edges.mean(axis=1).sum())

    return sorted(cells.values(), key=irregularity)


def _complete(
    corner: int, arms: list[int], neighbours: list[set[int]], ndim: int
) -> Iterator[np.ndarray]:
    """The cells that have ``ndim`` of the ``arms`` next to ``corner``."""
    for chosen in combinations(arms, ndim):
        cell = {1 << axis: arm for axis, arm in enumerate(chosen)} | {0: corner}
        for vertex in sorted(set(range(2**ndim)) - set(cell)):
            below = [cell[vertex ^ (1 << axis)] for axis in range(ndim) if vertex >> axis & 1]
            common = set.intersection(*(neighbours[each] for each in below)) - set(cell.values())
            if not common:
                break
            cell[vertex] = min(common)
        else:
            yield np.array([cell[vertex] for vertex in range(2**ndim)]).reshape((2,) * ndim)


def grow(z: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Positions ``(d, ndim)``: always fill the site whose best candidate is least in doubt."""
    crystal = _Crystal(z, cell.ndim)
    for corner in np.ndindex(cell.shape):
        crystal.add(crystal.encode(corner), int(cell[corner]))
    queue: list[tuple[float, int, int, int]] = []
    changed = list(crystal.occupant)
    while len(crystal.occupant) < len(z):
        for site in {site + step for site in changed for step in crystal.steps}:
            if site not in crystal.occupant:
                heapq.heappush(queue, (*crystal.bid(site), site, len(crystal.occupant)))
        changed = []
        while not changed:
            _, feature, site, age = heapq.heappop(queue)
            if site in crystal.occupant:
                continue
            if age == len(crystal.occupant):
                crystal.add(site, feature)
                changed = [site]
            else:
                heapq.heappush(queue, (*crystal.bid(site), site, len(crystal.occupant)))
    return crystal.positions()


class _Crystal:
    """The features placed so far, and the mean affinity that they show at each short offset."""

    def __init__(self, z: np.ndarray, ndim: int) -> None:
        self.z = z
        # A site is one integer, so that an offset is an addition and a look-up is a dictionary's.
        self.box = (2 * len(z) + 7,) * ndim
        self.origin = self.encode((0,) * ndim)
        stencil = [o for o in product(range(-2, 3), repeat=ndim) if 0 < np.abs(o).sum() <= 3]
        self.offsets = [self.encode(offset) - self.origin for offset in stencil]
        self.steps = [self.encode(o) - self.origin for o in stencil if np.abs(o).sum() == 1]
        self.weights = 1 / np.square(stencil).sum(axis=1, dtype=np.float32)
        self.total, self.count = np.zeros((2, len(stencil)), np.float32)
        self.occupant: dict[int, int] = {}
        self.taken = np.zeros(len(z), np.float32)

    def encode(self, position: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index(tuple(np.add(position, self.box[0] // 2)), self.box))

    def positions(self) -> np.ndarray:
        sites = sorted(self.occupant, key=self.occupant.__getitem__)
        return np.stack(np.unravel_index(sites, self.box), axis=1)

    def around(self, site: int) -> tuple[np.ndarray, np.ndarray]:
        """Which offsets from a site are occupied, and by whom."""
        found = np.array([self.occupant.get(site + offset, -1) for offset in self.offsets])
        slots = np.flatnonzero(found >= 0)
        return slots, found[slots]

    def add(self, site: int, feature: int) -> None:
        slots, others = self.around(site)
        for side in (slots, len(self.offsets) - 1 - slots):  # an offset and its opposite
            self.total[side] += self.z[feature, others]
            self.count[side] += 1
        self.occupant[site] = int(feature)
        self.taken[feature] = np.inf

    def bid(self, site: int) -> tuple[float, int]:
        """The doubt about the best free feature for a site, and that feature."""
        slots, others = self.around(site)
        known = self.count[slots] > 0
        slots, others = slots[known], others[known]
        kernel = self.total[slots] / self.count[slots]
        weights = self.weights[slots] / self.weights[slots].sum()
        error = self.z[others] - kernel[:, None]
        # An error common to all offsets is mostly the channel's own noise level: forgive half.
        cost = weights @ error**2 - 0.5 * (weights @ error) ** 2 + self.taken
        best = int(cost.argmin())
        least, cost[best] = cost[best], np.inf
        spread = weights @ (kernel - weights @ kernel) ** 2
        doubt = least / (cost.min() + 1e-12) + least / (spread + least + 1e-12)
        return float((doubt + 0.1) / len(slots) ** 0.5), best
