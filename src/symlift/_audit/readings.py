"""Ways to read an output, each of which keeps only what must not depend on the encoding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

_PAIRED_ROWS = 200

Reading = Callable[[np.ndarray], np.ndarray]


def relative_to(reference: np.ndarray, groups: tuple[tuple[Any, ...], ...]) -> Reading:
    """Outputs as fractions of the spread of ``reference``, which the columns of a group share."""
    variance, square = reference.var(0), (reference**2).mean(0)
    for group in map(list, groups):
        variance[group], square[group] = variance[group].mean(), square[group].mean()
    scale = np.sqrt(np.where(variance > 1e-12 * square, variance, np.where(square > 0, square, 1)))
    return lambda output: output / scale


def up_to_factors(output: np.ndarray) -> np.ndarray:
    """Each column in units of its own size: all that can be asked of one whose unit is unknown."""
    size = np.sqrt((output**2).mean(0))
    return output / np.where(size > 0, size, 1)


def standardised(output: np.ndarray) -> np.ndarray:
    """Each column up to its unit and zero point."""
    spread = output.std(0)
    varies = spread > 1e-9 * np.abs(output).max(0)
    return (output - output.mean(0)) * varies / np.where(varies, spread, 1)


def geometry(output: np.ndarray) -> np.ndarray:
    """The shape of the cloud of rows: its distances, up to one common factor."""
    distances = pdist(output[:_PAIRED_ROWS])
    return distances / (np.sqrt(np.mean(distances**2)) or 1)


def togetherness(labels: np.ndarray) -> np.ndarray:
    """Which pairs of rows share a cluster, whatever the clusters are called."""
    return (pdist(labels[:_PAIRED_ROWS]) == 0).astype(float)
