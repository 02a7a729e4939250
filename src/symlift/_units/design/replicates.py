"""Rows that repeat one set-up are one design point, however many there are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from symlift._units.design.scaling import snap, typical

OUTLIER_SIGMAS = 5  # Gaussian noise goes this far in fewer than one row in a million
_MOST_CLUSTERED = 2000  # rows; in larger tables only equal inputs count as one set-up
_JITTER = 0.1  # the most by which an input of one set-up may vary, and as a share of its spread
_GAP = 4  # how many times farther apart set-ups are than the rows within one


@dataclass(frozen=True)
class DesignPoints:
    """Set-ups in the order in which they first appear."""

    table: np.ndarray  # (points, columns): each set-up's row with the median target
    of_row: np.ndarray  # (rows,): the set-up of each row
    distinct: np.ndarray  # the positions of the rows that are no copy of an earlier one
    sigma: np.ndarray | None = None  # (points,): the error bar of each set-up's target

    @classmethod
    def of(cls, table: np.ndarray, fewest: int, sigma: np.ndarray | None = None) -> "DesignPoints":
        """The target is the last column. Below ``fewest`` set-ups, each row stands for itself.

        With error bars, a set-up's target is the weighted mean of its rows, less gross outliers.
        """
        everything = np.arange(len(table))
        relative = snap(table / [typical(column) for column in table.T])
        copy_of = _labels(relative)
        distinct = np.unique(copy_of, return_index=True)[1]
        labels = _labels(relative[distinct, :-1])
        first = np.unique(labels, return_index=True)[1]
        labels = _labels(_clusters(relative[distinct[first], :-1])[labels, None])
        if not fewest <= labels.max() + 1 < len(table):
            return cls(table, everything, everything, sigma)
        order = distinct[np.lexsort([relative[distinct, -1], labels])]
        counts = np.bincount(labels)
        starts = np.cumsum(counts) - counts
        middle = (table[order[starts + (counts - 1) // 2]] + table[order[starts + counts // 2]]) / 2
        if sigma is not None:
            middle[:, -1], sigma = _pooled(
                table[distinct, -1], sigma[distinct], labels, middle[:, -1]
            )
        return cls(middle, labels[copy_of], distinct, sigma)

    @property
    def first(self) -> np.ndarray:
        """The position of each set-up's first row."""
        return np.unique(self.of_row, return_index=True)[1]


def _pooled(
    target: np.ndarray, sigma: np.ndarray, labels: np.ndarray, medians: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse-variance mean of each set-up, and its standard error."""
    usual = pd.Series(sigma).groupby(labels).transform("median").to_numpy()
    misses = np.abs(target - medians[labels]) / np.hypot(sigma, usual)
    # Error bars that are all too small must not make every row an outlier.
    excess = pd.Series(misses).groupby(labels).transform("median").to_numpy().clip(1)
    weights = (misses <= OUTLIER_SIGMAS * excess) / sigma**2
    total = np.bincount(labels, weights)
    return np.bincount(labels, weights * target) / total, total**-0.5


def _labels(rows: np.ndarray) -> np.ndarray:
    """Equal rows get one number, counting from 0 in the order of appearance."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(rows + 0.0), index=False))[0]


def _clusters(inputs: np.ndarray) -> np.ndarray:
    """Tight clusters of distinct rows, if there is a clear gap in scale; else a label for each.

    Inputs are measured too, so the replicates of a set-up often differ in their last digits.
    """
    n = len(inputs)
    if not 6 <= n <= _MOST_CLUSTERED:
        return np.arange(n)
    with np.errstate(divide="ignore"):
        values = np.where(np.abs(np.sign(inputs).sum(axis=0)) == n, np.log(np.abs(inputs)), inputs)
    # A column that only jitters has no spread to speak of, and is judged by its size.
    tree = linkage(values / values.std(axis=0).clip(0.2, 1), "complete", "chebyshev")
    diameters = tree[:, 2]
    gaps = np.where(diameters[:-1] < _JITTER, diameters[1:] / diameters[:-1].clip(1e-12), 0)
    # A few close pairs arise by chance, and at least three set-ups must be left.
    gaps[: max(n // 4, 3) - 1], gaps[-1] = 0, 0
    cut = int(gaps.argmax())
    return fcluster(tree, diameters[cut], "distance") if gaps[cut] > _GAP else np.arange(n)
