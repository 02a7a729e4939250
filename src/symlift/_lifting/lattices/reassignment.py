"""Assigning features to a lattice afresh, by their similarities and their free map."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from symlift._arrays.moments.similarity import expected_similarity, map_fit
from symlift._arrays.placement.overlay import congruent
from symlift._arrays.placement.relations import Relations
from symlift._arrays.placement.search import Placement, place_on_sites
from symlift._domains.geometry import domain_of, principal_axes
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.lattices.assignment import LatticeAssignment, close_rings
from symlift._lifting.lattices.grids import LEAST_FILLED, nearest_factors

_MOST_SITES = 2048  # beyond this, empty sites are left out to save memory


@dataclass(frozen=True)
class Candidate:
    """An assignment, the same as a map, how well that fits, and each feature's risk at a gap."""

    assignment: LatticeAssignment
    placement: Placement
    merit: float
    risk: np.ndarray

    @classmethod
    def of(cls, assignment: LatticeAssignment, similarity: np.ndarray) -> "Candidate":
        merit, scales = _best_scales(assignment, similarity)
        positions, sites = assignment.lattice.embedded(scales), assignment.sites
        if len(positions) > _MOST_SITES:
            positions, sites = positions[sites], np.arange(len(sites))
        placement = Placement(domain_of(positions[sites]), positions, sites, 0 * sites, fixed=True)
        return cls(assignment, placement, merit, np.zeros(len(sites)))


def reassign(
    relations: Relations,
    plain: LatticeAssignment,
    flawless: bool,
    free: Placement,
    shape: Shape | None,
    rng: np.random.Generator,
) -> Candidate:
    """The best assignment on ``shape``, or any likely one. ``plain`` stands unless it is beaten."""
    d, similarity = len(plain.sites), relations.similarity
    best = Candidate.of(plain, similarity)
    if flawless and plain.lattice.n_sites == d:
        return best
    if plain.lattice.ndim > 1 and plain.lattice.n_sites > d:
        # Similarities bridge a hole, so they favour packing the features too tightly.
        for each in [shape] if shape else _roomier(plain.lattice.shape, d):
            lattice = Lattice.open(each)
            if (sites := congruent(free.points, lattice.embedded(), rng)) is not None:
                return Candidate.of(LatticeAssignment(lattice, sites), similarity)
    for each in [shape] if shape else _shapes(plain.lattice, free, d, len(relations.aside)):
        other = _assigned(relations, each, plain, free, rng)
        # On a line, gaps are placed by better evidence than the fit.
        gapped = len(each) == 1 and each[0] > d
        best = other if other.merit + 0.02 * gapped > best.merit + 1e-6 else best
    return best


def _assigned(
    relations: Relations,
    shape: Shape,
    plain: LatticeAssignment,
    free: Placement,
    rng: np.random.Generator,
) -> Candidate:
    lattice, scales, starts = Lattice.open(shape), None, []
    if shape == plain.lattice.shape:
        lattice, starts = plain.lattice, [plain.sites]
        scales = _best_scales(plain, relations.similarity)[1]
    if len(shape) == 1 and free.domain.dimension == 1:
        along = np.arctan2(*free.points.T) if free.domain.closed else free.points[:, 0]
        lattice = Lattice(shape, (free.domain.closed,))
        starts.append(np.argsort(np.argsort(along)))
    found, risk = place_on_sites(relations, lattice.embedded(scales), {}, rng, starts)
    assignment = close_rings(relations.similarity, LatticeAssignment(lattice, found.sites))
    result = Candidate.of(assignment, relations.similarity)
    return replace(result, placement=replace(result.placement, rivals=found.rivals), risk=risk)


def _roomier(shape: Shape, d: int) -> Iterator[Shape]:
    """This shape and those a little larger, the smallest first."""
    for each in sorted(product(*((n, n + 1, n + 2) for n in shape)), key=math.prod):
        if d >= LEAST_FILLED * math.prod(each):
            yield each


def _shapes(plain: Lattice, free: Placement, d: int, spare: int) -> list[Shape]:
    """The plain search's shape, and the grid nearest to the free map in its proportions."""
    dimension = free.domain.dimension
    shapes = [plain.shape] if plain.ndim == dimension else []
    if dimension == 1:
        return shapes or [(d,)]
    extents = np.sort(principal_axes(free.points).std(axis=0)[:dimension])
    sizes = extents * (d / extents.prod()) ** (1 / dimension)
    near = [shape for n in {d, d + spare} if (shape := nearest_factors(n, sizes))]
    near = [
        s
        for s in near
        if np.abs(np.log(s / sizes)).max() < 0.5 and d >= LEAST_FILLED * math.prod(s)
    ]
    return list(dict.fromkeys(near + [s for s in shapes if tuple(sorted(s)) not in near]))[:2]


def _best_scales(assignment: LatticeAssignment, similarity: np.ndarray) -> tuple[float, np.ndarray]:
    """The spacing along each axis that fits best, and that fit. Even spacing is preferred."""

    def merit(scales: np.ndarray) -> float:
        points = assignment.lattice.embedded(scales)[assignment.sites]
        return map_fit(similarity, expected_similarity(points)) - 0.02 * np.ptp(np.log(scales))

    best = np.ones(assignment.lattice.ndim)
    for factor in (2, 1.4) if len(best) > 1 else ():
        steps = [np.where(row, f, 1) for row in np.eye(len(best)) for f in (factor, 1 / factor)]
        best = max([best, *(best * step for step in steps)], key=merit)
    return merit(best), best
