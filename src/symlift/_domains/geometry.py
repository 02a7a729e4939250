"""The continuous spaces that channels can lie in."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Domain:
    """A space of some ``dimension``. A ``closed`` one is the unit sphere in one dimension more.

    Distances are straight lines between coordinates, so on a ring or sphere they are chords.
    """

    name: str
    dimension: int
    closed: bool = False

    def _to_plain(self) -> str:
        return self.name

    @classmethod
    def _from_plain(cls, name: str) -> "Domain":
        return DOMAINS[name]

    @property
    def n_coordinates(self) -> int:
        return self.dimension + self.closed

    def project(self, points: np.ndarray) -> np.ndarray:
        """The nearest points of the domain."""
        if not self.closed:
            return points
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


LINE, RING = Domain("line", 1), Domain("ring", 1, closed=True)
PLANE, SPHERE = Domain("plane", 2), Domain("sphere", 2, closed=True)
VOLUME = Domain("volume", 3)
DOMAINS = {domain.name: domain for domain in (LINE, RING, PLANE, SPHERE, VOLUME)}
FLAT = {1: LINE, 2: PLANE, 3: VOLUME}


def neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each point's nearest others, and their numbers, the nearest first."""
    count = min(count, len(points) - 1)
    distances, found = KDTree(points).query(points, range(1, count + 2))
    own = found == np.arange(len(points))[:, None]
    own[~own.any(axis=1), -1] = True  # among many equal points, a point may miss itself
    return distances[~own].reshape(-1, count), found[~own].reshape(-1, count)


def spacing(points: np.ndarray) -> np.ndarray:
    """The distance between sites around each point: the mean to its two nearest."""
    distances = neighbours(points, 2)[0].mean(axis=1)
    return np.maximum(distances, 0.25 * np.median(distances) or 1e-12)


def principal_axes(points: np.ndarray) -> np.ndarray:
    """The points about their centre, along the axes in which they extend, the longest first."""
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return (left * sizes)[:, sizes > 1e-6 * sizes[0]]


def local_extents(points: np.ndarray, count: int) -> np.ndarray:
    """How far a point's ``count`` nearest usually extend along each axis, over their longest."""
    local = points[neighbours(points, count)[1]]
    extents = np.linalg.svd(local - local.mean(axis=1, keepdims=True), compute_uv=False)
    return np.median(extents / (extents[:, :1] + 1e-12), axis=0)


def domain_of(sites: np.ndarray) -> Domain:
    """The simplest domain that holds these sites. A cap or a helmet counts as part of a sphere."""
    points = principal_axes(sites)[:, :3]
    rank = points.shape[1]
    if rank == 1 or len(points) <= rank + 2:
        return FLAT[rank]
    radii = np.linalg.norm(_about_centre(points), axis=1)
    if rank == 2:
        return RING if radii.std() < 0.03 * radii.mean() < 0.1 * np.ptp(points[:, 1]) else PLANE
    if local_extents(points, 9)[2] > 0.45:
        return VOLUME
    curved = radii.std() < 0.2 * radii.mean() and radii.mean() < np.ptp(points[:, 0])
    return SPHERE if curved else PLANE


def on_unit_sphere(sites: np.ndarray, domain: Domain) -> np.ndarray:
    """The direction of each site from the centre of the ring or sphere that fits them best."""
    k = domain.n_coordinates
    points = sites if sites.shape[1] == k else principal_axes(sites)[:, :k]
    return domain.project(_about_centre(np.pad(points, [(0, 0), (0, k - points.shape[1])])))


def _about_centre(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    squares = np.sum(centred**2, axis=1)
    return centred - np.linalg.lstsq(2 * centred, squares - squares.mean())[0]
