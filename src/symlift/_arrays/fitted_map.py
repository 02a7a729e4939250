"""A fitted map of channels, and what it does to samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from symlift._arrays.moments.channels import Aside
from symlift._core.verdict import Verdict
from symlift._domains.geometry import Domain, on_unit_sphere
from symlift._domains.interpolation import Raster
from symlift._domains.rotations import Rotations


@dataclass(frozen=True, kw_only=True)
class Map:
    """Every array but ``known_sites`` has a row for each channel.

    ``sites`` numbers each channel's site, or is −1. If there are ``known_sites``, it indexes them.
    ``bands`` numbers the channels within a site. ``doubts`` has a reason for each doubtful channel,
    and ``alternatives`` the ``sites`` of each turned or mirrored image that fits as well.
    """

    domain: Domain
    verdict: Verdict
    doubts: Aside
    known_sites: np.ndarray
    positions: np.ndarray
    sites: np.ndarray
    groups: np.ndarray
    bands: np.ndarray
    polarity: np.ndarray
    margins: np.ndarray
    similarity: np.ndarray
    alternatives: dict[str, np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one transformed sample."""
        if len(self.known_sites):
            count, shape = int(self.bands.max()) + 1, (len(self.known_sites),)
            return (count, *shape) if count > 1 else shape
        count = len(self._layers)
        return (count, *self._raster.shape) if count > 1 else self._raster.shape

    def forward(self, rows: np.ndarray) -> np.ndarray:
        if len(self.known_sites):
            placed = np.flatnonzero(self.sites >= 0)
            result = np.zeros((len(rows), np.prod(self.shape)), rows.dtype)
            result[:, self.bands[placed] * len(self.known_sites) + self.sites[placed]] = rows[
                :, placed
            ]
            return result
        dtype, gaps = np.result_type(rows, np.float32), np.isnan(rows)
        result = np.where(gaps, 0, rows * self.polarity.astype(dtype)) @ self._weights.T
        if gaps.any():  # the other channels near a node make up for a missing one
            with np.errstate(invalid="ignore"):
                present = ~gaps @ self._weights.T
                result /= np.where(self._weights.sum(axis=1) > 0, present, 1)
        return np.asarray(result, dtype)

    def generators(self) -> np.ndarray:
        d = len(self.sites)
        result = np.zeros((3 if self.domain.dimension == 2 else 1, d, d))
        for layer, rotations in self._rotations:
            result[:, layer[:, None], layer] = rotations.generators()
        return result * np.outer(self.polarity, self.polarity)

    def turn(self, angles: np.ndarray) -> np.ndarray:
        result = np.eye(len(self.sites))
        for layer, rotations in self._rotations:
            result[layer[:, None], layer] = rotations.turn(angles)
        return result * np.outer(self.polarity, self.polarity)

    def check(self) -> None:
        """Raise ``ValueError`` if arrays from a model file contradict each other."""
        d, placed = len(self.sites), self.sites >= 0
        others = self.positions, self.groups, self.polarity, self.margins, self.similarity
        places = np.c_[self.sites, self.bands][placed]
        if not (
            all(len(array) == d for array in others)
            and self.sites.max() < (len(self.known_sites) or d)
            and 0 <= self.bands.min() <= self.bands.max() < d
            and np.isfinite(self.positions[placed]).all()
            and len(np.unique(places, axis=0)) == len(places)
        ):
            raise ValueError("its arrays contradict each other")

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        """The channels of each image plane. Separate rings or spheres cannot lie side by side."""
        overlapping = self.domain.closed and not len(self.known_sites)
        keys = np.where(
            self.sites < 0, -1, self.bands + len(self.sites) * self.groups * overlapping
        )
        return [np.flatnonzero(keys == key) for key in np.unique(keys[keys >= 0])]

    @cached_property
    def _raster(self) -> Raster:
        points = np.unique(self.positions[self.sites >= 0], axis=0)
        return Raster.covering(points, self.domain, max(map(len, self._layers)))

    @cached_property
    def _weights(self) -> csr_array:
        parts = []
        for layer in self._layers:
            weights = self._raster.weights(self.positions[layer], self.domain)
            shape = weights.shape[0], len(self.sites)
            parts.append(csr_array((weights.data, layer[weights.indices], weights.indptr), shape))
        return vstack(parts, format="csr")

    @cached_property
    def _rotations(self) -> list[tuple[np.ndarray, Rotations]]:
        points = self.positions
        if len(self.known_sites):
            points = on_unit_sphere(self.known_sites, self.domain)[self.sites]
        return [(layer, Rotations.at(points[layer])) for layer in self._layers]
