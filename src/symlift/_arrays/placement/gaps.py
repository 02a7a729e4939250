"""Finding where on a line of sites the missing channels belong.

The links of a real array vary too much for the weakest to mark the gap. But a gap leaves a pattern
in the partial correlations around it, and the data can show that pattern themselves: leave out each
channel in turn. A linear discriminant learns it from those planted gaps, and scores every link.
"""

import numpy as np
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from symlift._arrays.moments.channels import correlation

LEAST_CHANNELS = 16  # fewer give too few planted gaps to learn from
_REACHES = (1, 2, 4)  # channels on each side of a link; the widest that fits is used
_WIDEST = 3  # sites; a wider gap looks no different
_RIDGE = 1e-6  # just above the rounding of single precision


def find_gaps(covariance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sites of channels that are in order, with ``count`` sites left empty.

    Also gives each channel's probability of being on the wrong side of a gap.
    """
    d, deviations = len(covariance), np.sqrt(covariance.diagonal()).astype(float) + 1e-300
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    precision = (vectors / (np.maximum(values, 0) + _RIDGE - 2 * min(values[0], 0))) @ vectors.T
    odds = np.zeros((d + 1, _WIDEST + 2))  # in logarithms, of each width of gap before each channel
    odds[1:-1, 1:] = -np.inf
    for width in range(1, min(count, _WIDEST) + 1):
        for reach in _REACHES:
            odds[reach : d + 1 - reach, width] = _log_odds(precision, reach, width)

    widths, risk = np.zeros(d + 1, int), np.zeros(d)
    for _ in range(count):
        now = np.minimum(widths, _WIDEST)
        gains = odds[np.arange(d + 1), now + 1] - odds[np.arange(d + 1), now]
        # The pattern of one gap spills over to the links beside it.
        beside = np.convolve(widths[1:-1] > 0, np.ones(5), "same") > 0
        gains[1:-1][beside & (widths[1:-1] == 0)] = -np.inf
        best = d - int(gains[::-1].argmax())
        before = np.cumsum(softmax(gains))[:-1]
        if 0 < best < d:
            risk = np.maximum(risk, np.where(np.arange(d) < best, before, 1 - before))
        else:  # which end is empty is a matter of direction
            inner = before - before[0]
            risk = np.maximum(risk, np.minimum(inner, inner[-1] - inner))
        widths[best] += 1
    return np.arange(d) + np.cumsum(widths)[:-1], risk


def _log_odds(precision: np.ndarray, reach: int, width: int) -> np.ndarray:
    def windows(size: int) -> np.ndarray:
        rows = np.arange(len(precision) - size + 1)[:, None] + np.arange(size)
        return precision[rows[:, :, None], rows[:, None]]

    wide, gone = windows(2 * reach + width), slice(reach, reach + width)
    wide -= wide[:, :, gone] @ np.linalg.solve(wide[:, gone, gone], wide[:, gone])
    planted = _pattern(np.delete(np.delete(wide, gone, axis=1), gone, axis=2))
    observed = _pattern(windows(2 * reach))
    model = LinearDiscriminantAnalysis("lsqr", "auto", priors=[0.5, 0.5])
    model.fit(np.r_[observed, planted], np.arange(len(observed) + len(planted)) >= len(observed))
    return model.decision_function(observed)


def _pattern(windows: np.ndarray) -> np.ndarray:
    """Partial correlations and relative precisions, the same from either direction."""
    size = windows.shape[1]
    partial, logs = correlation(windows), np.log(np.einsum("nii->ni", windows))
    partial, logs = partial + partial[:, ::-1, ::-1], logs + logs[:, ::-1]
    i, j = np.triu_indices(size, 1)
    half = i + j < size
    return np.c_[partial[:, i[half], j[half]] / 2, logs[:, 1 : size // 2] - logs[:, :1]]
