"""Laying features on a grid of two or three axes."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.stats import rankdata

from symlift._arrays.placement.orientation import face_axes
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.lattices.assignment import LatticeAssignment
from symlift._lifting.lattices.growth import grow, seed_cells

LEAST_FILLED = 0.75  # share of a lattice's sites that must hold a feature
_SEEDS = 3  # crystals that are grown, so that a median outlasts one flaw
_MOST_EMBEDDED = 2048  # features; all shortest paths and their eigenvectors are dense


def grid_assignments(
    z: np.ndarray,
    nearest: np.ndarray,
    adjacent: np.ndarray,
    ndim: int,
    shape: Shape | None,
    rng: np.random.Generator,
) -> Iterator[LatticeAssignment]:
    """Layouts to try, on ``shape`` or on whatever shape of ``ndim`` axes the features suggest."""
    d = len(z)
    outlines: list[Shape] = []
    for cell in seed_cells(z, adjacent, ndim, rng)[:_SEEDS]:
        positions = _fold(_straighten(grow(z, cell)), adjacent)
        outlines.append(_outline(positions))
        if shape or LEAST_FILLED <= d / math.prod(outlines[-1]) <= 1:
            yield _assign_crystal(z, positions, shape or outlines[-1])
    if shape is None and outlines:
        # A crystal with a flaw has a ragged outline, but is close to the full grid in proportions.
        shape = nearest_factors(d, np.median(np.sort(outlines), axis=0))
    if shape is not None and d <= _MOST_EMBEDDED:
        points = embed(z, nearest[:, : 3**ndim - 1], ndim, rng)
        yield assign(points, shape)
    elif shape is not None and not outlines:
        yield LatticeAssignment(Lattice.open(shape), np.arange(d))


def nearest_factors(d: int, sizes: np.ndarray) -> Shape | None:
    """The shape with exactly ``d`` sites whose sorted sizes are nearest to ``sizes``, if any."""

    def factors(n: int, parts: int, least: int) -> list[Shape]:
        if parts == 1:
            return [(n,)] if n >= least else []
        divisors = [k for k in range(least, math.isqrt(n) + 1) if n % k == 0]
        return [(k, *rest) for k in divisors for rest in factors(n // k, parts - 1, k)]

    shapes = factors(d, len(sizes), 2)
    return min(shapes, key=lambda s: np.abs(np.log(s / sizes)).sum(), default=None)


def embed(z: np.ndarray, nearest: np.ndarray, ndim: int, rng: np.random.Generator) -> np.ndarray:
    """Coordinates from distances along the neighbour graph, turned to face the grid's axes."""
    rows = np.repeat(np.arange(len(z)), nearest.shape[1])
    lengths = np.sqrt(1 - np.tanh(z[rows, nearest.ravel()].astype(float))) + 1e-6
    graph = csr_array((lengths, (rows, nearest.ravel())), shape=z.shape)
    distances = shortest_path(graph, directed=False)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max()
    gram = -(distances**2)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = eigh(gram, subset_by_index=(len(z) - ndim, len(z) - 1))
    return (vectors * np.sqrt(np.abs(values))) @ face_axes(vectors, rng)


def assign(points: np.ndarray, shape: Shape) -> LatticeAssignment:
    """Assign points to a grid, their widest direction along the longest axis."""
    lattice = Lattice.open(shape)
    axes = np.argsort(points.std(axis=0))[np.argsort(np.argsort(shape))]
    evened = (rankdata(points[:, axes], axis=0) - 0.5) / len(points) * shape - 0.5
    cost = (lattice.coordinates**2).sum(axis=1) - 2 * evened @ lattice.coordinates.T
    return LatticeAssignment(lattice, linear_sum_assignment(cost)[1])


def _straighten(positions: np.ndarray) -> np.ndarray:
    """Undo the shear of a seed cell that took a diagonal for an axis."""
    positions = positions.copy()
    for a, b in 2 * list(permutations(range(positions.shape[1]), 2)):
        options = [positions[:, a] + k * positions[:, b] for k in (1, -1)]
        best = min(options, key=np.std)
        if best.std() < 0.9 * positions[:, a].std():
            positions[:, a] = best
    return positions - positions.min(axis=0)


def _fold(positions: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
    """Wrap each axis along which the crystal grew round a ring and met itself."""
    for axis in range(positions.shape[1]):
        offsets = np.abs(positions[adjacent[:, 0]] - positions[adjacent[:, 1]])
        along, aside = offsets[:, axis], offsets.sum(axis=1) - offsets[:, axis]
        # A link across the seam spans a period, less one if it runs along the axis.
        periods = np.concatenate([along[aside == 0] + 1, along[aside == 1]])
        votes = np.bincount(periods[periods > 3], minlength=1)
        for period in np.argsort(-votes)[:3]:
            folded = positions.copy()
            folded[:, axis] %= max(period, 1)
            supported = votes[period] * period >= 0.7 * len(positions)
            if supported and len(np.unique(folded, axis=0)) >= 0.9 * len(positions):
                positions = folded
                break
    return positions


def _outline(positions: np.ndarray) -> Shape:
    """The box around a crystal, less the thin outer layers that hold its strays."""
    d, inside = len(positions), np.ones(len(positions), bool)
    low, high = positions.min(axis=0), positions.max(axis=0)
    while True:
        sizes = high - low + 1
        layers = [
            (np.sum(inside & (positions[:, axis] == end[axis])) * size / sizes.prod(), axis, side)
            for axis, size in enumerate(sizes)
            for side, end in enumerate((low, high))
            if size > 2 and sizes.prod() // size * (size - 1) >= d
        ]
        if not layers:
            return tuple(sizes.tolist())
        _, axis, side = min(layers)
        edge = (low, high)[side]
        inside &= positions[:, axis] != edge[axis]
        edge[axis] += -1 if side else 1


def _assign_crystal(z: np.ndarray, positions: np.ndarray, shape: Shape) -> LatticeAssignment:
    """Keep the part of a crystal that best fits ``shape``, and give the rest the free sites."""
    lattice = Lattice.open(shape)
    windows = [_window(positions[:, axes], shape) for axes in permutations(range(len(shape)))]
    sites = max(windows, key=lambda window: np.count_nonzero(window >= 0))
    placed = np.flatnonzero(sites >= 0)
    strays, free = np.flatnonzero(sites < 0), np.setdiff1d(np.arange(lattice.n_sites), sites)
    if len(strays):
        here, there = lattice.links()
        linked = csr_array((np.ones(len(here)), (here, there)), shape=(lattice.n_sites,) * 2)
        beside = (linked + linked.T)[free][:, sites[placed]]
        pull = (beside @ z[np.ix_(placed, strays)]).T
        sites[strays] = free[linear_sum_assignment(pull, maximize=True)[1]]
    return LatticeAssignment(lattice, sites)


def _window(positions: np.ndarray, shape: Shape) -> np.ndarray:
    """Each feature's site in the fullest window of ``shape``, or −1 if it has none to itself."""
    counts = [
        np.convolve(np.bincount(p), np.ones(n)) for p, n in zip(positions.T, shape, strict=True)
    ]
    moved = positions - [count.argmax() - n + 1 for count, n in zip(counts, shape, strict=True)]
    inside = ((moved >= 0) & (moved < shape)).all(axis=1)
    sites = np.where(inside, np.ravel_multi_index(moved.T, shape, mode="clip"), -1)
    first = np.zeros(len(sites), bool)
    first[np.unique(sites, return_index=True)[1]] = True
    return np.where(first, sites, -1)
