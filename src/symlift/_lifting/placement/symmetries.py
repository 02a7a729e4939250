"""The turns and mirror images that map a set of sites onto itself, which no data can tell apart."""

from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from symlift._core.linalg import polar
from symlift._domains.geometry import principal_axes, spacing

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


def nearest_to_identity(sites: np.ndarray, chosen: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """Of the assignments equivalent to ``chosen``, the one that agrees most with ``stated``."""
    return max((each[chosen] for each in symmetries(sites)), key=lambda p: np.sum(p == stated))
