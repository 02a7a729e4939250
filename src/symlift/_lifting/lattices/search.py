"""Choosing the lattice, and each feature's site on it, from the correlations between features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symlift._arrays.moments.channels import affinity, polarity
from symlift._arrays.moments.links import CANDIDATES, nearest_features
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.lattices.assignment import LatticeAssignment, close_rings, misfit, polish
from symlift._lifting.lattices.grids import grid_assignments
from symlift._lifting.lattices.growth import adjacent_pairs
from symlift._lifting.lattices.seriation import line_assignments

_AXIS_PRICE = 1.25  # a further axis must cut the misfit by this factor


@dataclass(frozen=True)
class LatticeFit:
    """The best assignment, the features' polarity, and the best lattice among the others tried.

    A ``flawless`` assignment links exactly those pairs that are most related.
    """

    assignment: LatticeAssignment
    signs: np.ndarray
    misfit: float
    runner_up: tuple[Lattice, float] | None
    flawless: bool = False

    @classmethod
    def of(
        cls,
        correlations: np.ndarray,
        assignment: LatticeAssignment,
        signs: np.ndarray,
        runner_up: tuple[Lattice, float] | None,
    ) -> Self:
        """For an assignment from elsewhere, whose correlations have the signs applied already."""
        return cls(
            assignment, signs, misfit(affinity(correlations, np.abs(signs)), assignment), runner_up
        )

    @classmethod
    def as_given(cls, correlations: np.ndarray, lattice: Lattice) -> Self:
        """For features that are in lattice order already: only which axes close is found."""
        signs = np.ones(lattice.n_sites)
        z = affinity(correlations, signs)
        assignment = close_rings(z, LatticeAssignment(lattice, np.arange(lattice.n_sites)))
        score, other = _other_closure(z, assignment)
        return cls(assignment, signs, misfit(z, assignment), (other.lattice, score))

    @property
    def rival(self) -> tuple[Lattice, float] | None:
        """The runner-up, and how many times worse it fits."""
        if self.runner_up is None:
            return None
        lattice, score = self.runner_up
        return lattice, score / (self.misfit + 1e-12)


def place(
    correlations: np.ndarray,
    shape: Shape | None,
    noise: float,
    rng: np.random.Generator,
    spare: int = 0,
) -> LatticeFit:
    """Place features on ``shape``, or on the best lattice of up to three axes if that is None.

    ``noise`` is the standard error of one correlation. Without a shape, a line may have up to
    ``spare`` empty sites.
    """
    signs = polarity(correlations)
    z = affinity(correlations, signs)
    ranked = sorted(
        _proposals(z, shape, noise, rng, spare),
        key=lambda scored: scored[0] * _AXIS_PRICE ** scored[1].lattice.ndim,
    )
    score, assignment, flawless = ranked[0]
    if (signs < 0).any():
        # Neighbours may truly be anticorrelated: turn no channel over unless that helps.
        as_recorded = misfit(affinity(correlations, np.ones(len(z))), assignment)
        # Shares of a total are all equally anticorrelated, and signs alone would make them a line.
        linked = np.abs(z[assignment.pairs(assignment.lattice.links())]).mean()
        if as_recorded <= 1.5 * score or linked < 1.25 * np.abs(z[:64]).mean() * len(z) / (
            len(z) - 1
        ):
            signs = np.ones(len(z))
    runner_up = None
    if shape is None:
        assignment = _long_axis_last(assignment)
        others = (r for r in ranked if sorted(r[1].lattice.axes) != sorted(assignment.lattice.axes))
        rival_score, rival, *_ = next(others, None) or _other_closure(z, assignment)
        runner_up = _long_axis_last(rival).lattice, rival_score
    return LatticeFit(facing_forward(assignment), signs, score, runner_up, flawless)


def _proposals(
    z: np.ndarray, shape: Shape | None, noise: float, rng: np.random.Generator, spare: int
) -> Iterator[tuple[float, LatticeAssignment, bool]]:
    """Polished assignments with their misfit. The search ends early at one that is flawless."""
    nearest = nearest_features(z, CANDIDATES)
    adjacent = adjacent_pairs(z, nearest)
    settled = False
    for ndim in [len(shape)] if shape else [3, 2, 1]:
        if ndim == 1:
            starts = line_assignments(z, nearest, shape[0] if shape else None, spare)
        elif settled:
            continue
        else:
            starts = grid_assignments(z, nearest, adjacent, ndim, shape, rng)
        for start in starts:
            # Once the search is settled, a line serves only as the runner-up.
            assignment = start if settled else polish(z, start, noise)
            flawless = _flawless(z, assignment, adjacent)
            yield misfit(z, assignment), assignment, flawless
            settled = settled or flawless
            if settled:
                break


def _flawless(z: np.ndarray, assignment: LatticeAssignment, adjacent: np.ndarray) -> bool:
    """Whether the lattice's links are exactly the strongest of the adjacent pairs."""
    links = np.sort(assignment.pairs(assignment.lattice.links()), axis=0)
    a, b = adjacent.T
    observed = adjacent[(a < b) & (z[a, b] >= z[links[0], links[1]].min(initial=np.inf) - 1e-5)]
    return set(zip(*links.tolist(), strict=True)) == set(map(tuple, observed.tolist()))


def _other_closure(z: np.ndarray, assignment: LatticeAssignment) -> tuple[float, LatticeAssignment]:
    periodic = (*assignment.lattice.periodic[:-1], not assignment.lattice.periodic[-1])
    other = replace(assignment, lattice=Lattice(assignment.lattice.shape, periodic))
    return misfit(z, other), other


def _long_axis_last(assignment: LatticeAssignment) -> LatticeAssignment:
    order = np.argsort(assignment.lattice.shape, kind="stable")
    lattice = Lattice.from_axes(assignment.lattice.axes[axis] for axis in order)
    positions = assignment.lattice.coordinates[assignment.sites][:, order]
    return LatticeAssignment(lattice, np.ravel_multi_index(positions.T, lattice.shape))


def facing_forward(assignment: LatticeAssignment) -> LatticeAssignment:
    """Fix what the data leave free, so that features already in order stay in that order."""
    lattice = assignment.lattice
    positions = lattice.coordinates[assignment.sites]
    trend = np.arange(len(positions)) - (len(positions) - 1) / 2
    for axis, (size, ring) in enumerate(lattice.axes):
        forward = (positions[:, axis] - ring * positions[0, axis]) % size
        backward = -forward % size if ring else size - 1 - forward
        positions[:, axis] = max(forward, backward, key=lambda values: trend @ values)
    order = np.arange(lattice.ndim)
    for kind in set(lattice.axes):
        alike = np.array([axis == kind for axis in lattice.axes])
        order[alike] = order[alike][np.argsort(-trend @ positions[:, alike], kind="stable")]
    return LatticeAssignment(lattice, np.ravel_multi_index(positions[:, order].T, lattice.shape))
