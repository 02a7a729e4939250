"""Settling what the data leave free: the origin, the scale, a rotation and the mirror image."""

import numpy as np
from scipy.stats import special_ortho_group

from symlift._core.linalg import polar
from symlift._domains.geometry import Domain, spacing


def upright(points: np.ndarray, domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """A standard pose: neighbours about 1 apart, the longest side last, and channel 0 early."""
    if domain.closed:
        frame, triangle = np.linalg.qr(points[[0, 1, len(points) // 2]].T)
        return points @ (frame * np.where(triangle.diagonal() < 0, -1, 1))
    points = (points - points.mean(axis=0)) / np.median(spacing(points))
    left, _, right = np.linalg.svd(points, full_matrices=False)
    if len(points) > 2 * domain.dimension:
        points = points @ polar(right.T @ face_axes(left, rng))
    points = points[:, np.argsort(points.std(axis=0))]
    return points * np.where(np.arange(len(points)) @ points < 0, -1, 1)


def anchored(
    points: np.ndarray, domain: Domain, anchors: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Turn, mirror and, unless the domain is closed, shift and scale onto ``targets``."""
    if domain.closed:
        return points @ polar(points[anchors].T @ domain.project(targets))
    centre, origin = points[anchors].mean(axis=0), targets.mean(axis=0)
    source, target = points[anchors] - centre, targets - origin
    if not (source.any() and target.any()):
        return points - centre + origin
    scale = np.linalg.norm(target) / np.linalg.norm(source)
    return scale * (points - centre) @ polar(source.T @ target) + origin


def fixes_orientation(targets: np.ndarray, dimension: int, closed: bool) -> bool:
    """Whether known positions span the space, so that no rotation or mirror image keeps them."""
    if len(targets) < dimension + 1:
        return False
    sizes = np.linalg.svd(targets if closed else targets - targets.mean(axis=0), compute_uv=False)
    return int(np.count_nonzero(sizes > 0.02 * sizes[0])) >= dimension + closed


def side_by_side(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Shift separate arrays along the first axis, until they are clear of each other."""
    shifted, edge = [], 0.0
    for points in parts:
        shifted.append(points + np.eye(points.shape[1])[0] * (edge - points[:, 0].min()))
        edge = shifted[-1][:, 0].max() + 10
    return shifted if len(parts) > 1 else parts


def face_axes(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rotation of a whitened, evenly filled box that has the least fourth moment."""
    turn = np.eye(points.shape[1])
    for reach in (1, 0.2, 0.04) if len(turn) > 1 else ():
        trials = special_ortho_group.rvs(len(turn), size=100, random_state=rng)
        left, _, right = np.linalg.svd(np.eye(len(turn)) * (1 - reach) + reach * trials)
        trials = np.concatenate([[turn], turn @ left @ right])
        turn = trials[(np.square(np.square(points @ trials))).sum(axis=(1, 2)).argmin()]
    return turn
