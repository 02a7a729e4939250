"""Permutations of sites that keep all, or nearly all, of the distances between neighbours.

No data can tell a map from its image under a symmetry. A near symmetry, or a twist of one part
against the rest, differs in so few links that the data often cannot tell either.
"""

from collections.abc import Iterator
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from symlift._core.linalg import polar
from symlift._domains.geometry import SPHERE, neighbours, principal_axes, spacing

_TOLERANCE = 0.1  # of a spacing


def symmetries(sites: np.ndarray) -> list[np.ndarray]:
    """Each as a permutation of the sites, the identity first."""
    points = principal_axes(sites)
    tolerance, radii = _TOLERANCE * np.median(spacing(points)), np.linalg.norm(points, axis=1)
    # A symmetry is fixed by where it sends a few sites that span the space.
    base, rest = [], points
    for _ in points.T:
        base.append(int(np.linalg.norm(rest, axis=1).argmax()))
        rest = rest - np.outer(rest @ rest[base[-1]], rest[base[-1]]) / np.sum(rest[base[-1]] ** 2)
    images: list[tuple[Any, ...]] = [()]
    for k, site in enumerate(base):
        lengths = np.linalg.norm(points[base[:k]] - points[site], axis=1)
        images = [
            (*chosen, other)
            for chosen, other in product(
                images, np.flatnonzero(abs(radii - radii[site]) < tolerance)
            )
            if np.all(
                abs(np.linalg.norm(points[list(chosen)] - points[other], axis=1) - lengths)
                < tolerance
            )
        ][:512]
    tree, found = KDTree(points), [np.arange(len(points))]
    for chosen in images:
        distances, moved = tree.query(points @ polar(points[base].T @ points[list(chosen)]))
        if (
            distances.max() < tolerance
            and len(set(moved)) == len(moved)
            and (moved != found[0]).any()
        ):
            found.append(moved)
    return found


def near_symmetries(sites: np.ndarray, within: float = 0.5) -> list[np.ndarray]:
    """The turns and mirror images that bring most sites ``within`` so many spacings of another.

    Each is a permutation of the sites, found by iterated closest points from a turn that takes
    principal axes to principal axes. Exact symmetries are among them, and the identity is not.
    """
    points = principal_axes(sites)
    steps, eye, tree = spacing(points), np.eye(points.shape[1]), KDTree(points)
    found = {image.tobytes(): image for image in symmetries(sites)}
    for order, signs in product(permutations(range(len(eye))), product((1, -1), repeat=len(eye))):
        moved = points @ (eye[list(order)] * signs)
        for _ in range(10):
            targets = points[tree.query(moved)[1]]
            centre = targets.mean(axis=0)
            moved = points @ polar(points.T @ (targets - centre)) + centre
        if np.median(tree.query(moved)[0] / steps) < within:
            image = linear_sum_assignment(cdist(moved, points, "sqeuclidean"))[1]
            if np.median(np.linalg.norm(moved - points[image], axis=1) / steps) < within:
                found[image.tobytes()] = image
    return [image for image in found.values() if np.mean(image != np.arange(len(image))) > 0.5]


def splices(order: np.ndarray, cuts: np.ndarray) -> Iterator[np.ndarray]:
    """Permutations of sites along a line, in this ``order``, that cut it twice and rejoin it.

    The piece between the cuts is reversed, or the pieces on both sides of a cut change places.
    """
    for start, stop in combinations([0, *np.sort(cuts), len(order)], 2):
        before, piece, after = np.split(order, [start, stop])
        for parts in ((before, piece[::-1], after), (before, after, piece), (piece, before, after)):
            image = np.empty_like(order)
            image[np.concatenate(parts)] = order
            yield image


def twists(sites: np.ndarray) -> Iterator[np.ndarray]:
    """Permutations of the sites that mirror all those beyond a cut, and leave the others.

    Only the links across the cut tell such a map from the true one, and no small move leads there.
    """
    points, everyone = principal_axes(sites), np.arange(len(sites))
    if points.shape[1] == 1:
        return
    step = np.median(spacing(points))
    for image, flat in _mirrors(points, step):
        cycles = connected_components(csr_array((everyone + 1, (everyone, image))))[1]
        for axis in principal_axes(flat).T:
            levels = np.round((np.bincount(cycles, axis) / np.bincount(cycles))[cycles] / step, 1)
            yield from (np.where(levels > cut, image, everyone) for cut in np.unique(levels)[:-1])


def _mirrors(points: np.ndarray, step: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each rough mirror image of centred points, and their projection onto its mirror."""
    tree, found = KDTree(points), {}
    centre = tree.query(0 * points[0])[1]
    links = SPHERE.project(points[neighbours(points, 4)[1][centre]] - points[centre])
    for guess in [*np.eye(points.shape[1]), *links]:
        normal = guess
        for _ in range(5):
            along = np.outer(points @ normal, normal)
            misses, image = tree.query(points - 2 * along)
            normal = np.linalg.svd(points - points[image], full_matrices=False)[2][0]
        if np.median(misses) < 0.5 * step:
            image = linear_sum_assignment(cdist(points - 2 * along, points, "sqeuclidean"))[1]
            found[image.tobytes()] = image, points - along
    return list(found.values())
