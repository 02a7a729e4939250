"""The rows that a formula is fitted to, and what their replicates say about the noise."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from symlift._dimensions.dimension import Dimension, Unit, symbol
from symlift._units.formulas.search.scoring import noise_shapes

_FEWEST_SPARE = 6  # replicates beyond the first of each set-up; fewer give the noise to over 30%


def column_symbol(name: Hashable) -> str:
    return name if isinstance(name, str) else symbol(name)


@dataclass(frozen=True)
class Measurements:
    """Rows in SI. ``point`` numbers their design points, and ``source`` their origins."""

    units: dict[str, Unit]  # of each column, and last of the target
    table: np.ndarray  # in the same order
    point: np.ndarray
    sigma: np.ndarray | None = None
    source: np.ndarray | None = None
    constants: Mapping[str, tuple[float, Dimension]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def names(self) -> list[str]:
        return list(self.units)[:-1]

    @property
    def target_name(self) -> str:
        return list(self.units)[-1]

    @property
    def target(self) -> np.ndarray:
        return self.table[:, -1]

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The values of the inputs and the constants."""
        fixed = {name: np.full(len(self), value) for name, (value, _) in self.constants.items()}
        return dict(zip(self.names, self.table.T.copy(), strict=False)) | fixed

    @property
    def all_units(self) -> dict[str, Unit]:
        """Those of the constants too."""
        return {name: Unit(d) for name, (_, d) in self.constants.items()} | self.units

    def take(self, rows: np.ndarray) -> "Measurements":
        """Design points are numbered anew, in the order of their first rows."""
        sigma, source = (None if v is None else v[rows] for v in (self.sigma, self.source))
        point = pd.factorize(self.point[rows])[0]
        return replace(self, table=self.table[rows], point=point, sigma=sigma, source=source)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over the rows of each design point."""
        sums = np.zeros((self.point.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.point, values)
        return sums

    @cached_property
    def n_spare(self) -> int:
        """The degrees of freedom among replicates."""
        return len(self) - int(self.point.max()) - 1

    @cached_property
    def replicate_sigma(self) -> np.ndarray | None:
        """Each row's noise as its replicates show it, pooled under the likeliest model of it."""
        counts = self.total(np.ones(len(self)))[self.point]
        means = self.total(self.target)[self.point] / counts
        if self.n_spare < _FEWEST_SPARE or np.allclose(means, self.target, rtol=1e-9, atol=0):
            return None
        shapes = noise_shapes(means, means)
        variances = (((self.target - means) / shapes) ** 2).sum(axis=1) / self.n_spare
        best = np.argmin(0.5 * self.n_spare * np.log(variances) + np.log(shapes) @ (1 - 1 / counts))
        return np.sqrt(variances[best]) * shapes[best]

    @cached_property
    def averaged(self) -> "Measurements":
        """A row for each design point, with its error if bars or replicates give one."""
        sigma = self.replicate_sigma if self.sigma is None else self.sigma
        weights = np.ones(len(self)) if sigma is None else (sigma.min() / sigma) ** 2
        totals, first = self.total(weights), np.unique(self.point, return_index=True)[1]
        # As offsets from the first row, so that equal inputs stay exactly what they are.
        offsets = (self.table - self.table[first][self.point]) * weights[:, None]
        table = self.table[first] + self.total(offsets) / totals[:, None]
        errors = None if sigma is None else sigma.min() / np.sqrt(totals)
        return replace(self.take(first), table=table, sigma=errors)
