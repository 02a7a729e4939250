"""From channels at scattered positions to a regular grid."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from symlift._domains.geometry import Domain, spacing


@dataclass(frozen=True)
class Raster:
    """The ``nodes`` of a grid of this ``shape``, in row-major order."""

    shape: tuple[int, ...]
    nodes: np.ndarray

    @classmethod
    def covering(cls, points: np.ndarray, domain: Domain, count: int) -> "Raster":
        """About as fine as the points. A ring or sphere has about ``count`` nodes."""
        if domain.closed:
            rows = max(2, math.ceil(math.sqrt(count / 2))) if domain.dimension == 2 else 1
            columns = 2 * rows if domain.dimension == 2 else count
            polar, azimuth = np.meshgrid(
                np.pi * (np.arange(rows) + 0.5) / rows,
                2 * np.pi * np.arange(columns) / columns,
                indexing="ij",
            )
            parts = [
                np.sin(polar) * np.cos(azimuth),
                np.sin(polar) * np.sin(azimuth),
                np.cos(polar),
            ]
            nodes = np.stack(parts[: domain.n_coordinates], axis=-1).reshape(rows * columns, -1)
            shape = (rows, columns)[-domain.dimension :]
            return cls(shape, np.pad(nodes, [(0, 0), (0, points.shape[1] - nodes.shape[1])]))
        low, high, step = points.min(axis=0), points.max(axis=0), np.median(spacing(points))
        while np.prod(np.round((high - low) / step) + 1) > 16 * len(points):
            step *= 1.1
        sizes = (np.round((high - low) / step) + 1).astype(int)
        axes = [np.linspace(*ends) for ends in zip(low, high, sizes, strict=True)]
        nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        return cls(tuple(sizes[sizes > 1].tolist()), nodes)

    def weights(self, points: np.ndarray, domain: Domain) -> csr_array:
        """Shape ``(nodes, points)``: Shepard's local weights. A node off the array has none."""
        count = min(2 * domain.dimension + 1, len(points))
        distances, nearest = KDTree(points).query(self.nodes, range(1, count + 1))
        local = spacing(points) if len(points) > 1 else np.ones(1)
        distances = distances / local[nearest[:, :1]]
        reach = distances[:, -1:] * 1.001 + 1e-6
        weights = ((reach - distances) / (distances + 1e-6)) ** (1 if domain.dimension == 1 else 2)
        weights /= weights.sum(axis=1, keepdims=True)
        if not domain.closed:
            weights[distances[:, 0] > 1.5] = 0
        starts = np.arange(len(self.nodes) + 1) * count
        return csr_array((weights.ravel(), nearest.ravel(), starts), (len(self.nodes), len(points)))
