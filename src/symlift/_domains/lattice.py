"""Lines, rings and grids. Sites are numbered in row-major order."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Lattice:
    """A product of axes, each open or closed into a ring."""

    shape: Shape
    periodic: tuple[bool, ...]

    @classmethod
    def open(cls, shape: Shape) -> Self:
        return cls(shape, (False,) * len(shape))

    @classmethod
    def from_axes(cls, axes: Iterable[tuple[int, bool]]) -> Self:
        shape, periodic = zip(*axes, strict=True)
        return cls(shape, periodic)

    def _to_plain(self) -> Any:
        return self.axes

    @classmethod
    def _from_plain(cls, axes: Any) -> Self:
        return cls.from_axes(axes)

    def __str__(self) -> str:
        size = "×".join(map(str, self.shape))
        if self.ndim == 1:
            return f"{'ring' if self.periodic[0] else 'line'} of {size} sites"
        closed = " and ".join(str(axis) for axis in range(self.ndim) if self.periodic[axis])
        return f"{size} grid" + (f" that closes along axis {closed}" if closed else "")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def n_sites(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Shape ``(n_sites, ndim)``."""
        return np.indices(self.shape).reshape(self.ndim, -1).T

    def embedded(self, spacings: np.ndarray | None = None) -> np.ndarray:
        """Each site as a point in space, where a closed axis is a circle."""
        columns = []
        for axis, (size, ring) in enumerate(self.axes):
            steps = self.coordinates[:, axis].astype(float)
            phases, radius = 2 * np.pi * steps / size, 0.5 / np.sin(np.pi / size)
            along = [radius * np.cos(phases), radius * np.sin(phases)] if ring else [steps]
            columns += [each * (1 if spacings is None else spacings[axis]) for each in along]
        return np.transpose(columns)

    def steps(self, axis: int, distance: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Every site that can move ``distance`` forward along ``axis``, and where it arrives."""
        sites = np.arange(self.n_sites).reshape(self.shape)
        start = np.arange(self.shape[axis] - (0 if self.periodic[axis] else distance))
        here, there = (sites.take(start + k, axis, mode="wrap").ravel() for k in (0, distance))
        return here, there

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The two ends of every link between neighbours."""
        here, there = zip(*map(self.steps, range(self.ndim)), strict=True)
        return np.concatenate(here), np.concatenate(there)

    @property
    def lag_shape(self) -> tuple[int, ...]:
        """How many different offsets each axis has."""
        return tuple(n if ring else 2 * n - 1 for n, ring in self.axes)

    @property
    def n_lags(self) -> int:
        return math.prod(self.lag_shape)

    @property
    def axes(self) -> list[tuple[int, bool]]:
        return list(zip(self.shape, self.periodic, strict=True))

    @cached_property
    def lag_numbers(self) -> np.ndarray:
        """The number of each offset δ, at index ``δ + shape − 1``. On a ring they repeat."""
        wrapped = [np.arange(1 - n, n) % m for n, m in zip(self.shape, self.lag_shape, strict=True)]
        return np.ravel_multi_index(np.ix_(*wrapped), self.lag_shape)

    def lags(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Number the offset from each site in ``columns`` to each in ``rows``.

        A matrix over sites is shift invariant when its entries depend on this number alone.
        """
        table = self.lag_numbers
        code = np.ravel_multi_index(self.coordinates.T, table.shape)
        return table.ravel()[code[rows, None] - code[columns] + table.size // 2]

    def kernel(self, matrix: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """The mean of ``matrix`` at each lag; the overall mean at a lag that does not occur."""
        count = np.bincount(lags.ravel(), minlength=self.n_lags)
        total = np.bincount(lags.ravel(), matrix.ravel(), self.n_lags)
        return np.where(count > 0, total / np.maximum(count, 1), total.sum() / count.sum())

    def average(self, matrix: np.ndarray) -> np.ndarray:
        """The shift-invariant matrix nearest to one that has a row and a column for every site."""
        sites = np.arange(self.n_sites)
        lags = self.lags(sites, sites)
        return self.kernel(matrix, lags)[lags]

    def tiles(self, most: int) -> list[np.ndarray]:
        """Cut the lattice into boxes of at most ``most`` sites."""
        cuts = np.ones(self.ndim, int)
        while np.ceil(self.shape / cuts).prod() > most:
            cuts[np.argmax(self.shape / cuts)] += 1
        pieces = [np.array_split(np.arange(n), k) for n, k in zip(self.shape, cuts, strict=True)]
        return [np.ravel_multi_index(np.ix_(*box), self.shape).ravel() for box in product(*pieces)]
