"""The sites of a signal with two levels, such as spins, which noise has pushed past their bounds.

Each site's values still have two modes, so its level can be decided row by row. Regressing the
samples on those decisions gives the mixing itself, since the noise is independent of the levels.
This is the iterative least squares with projection of Talwar, Viberg and Paulraj, "Blind separation
of synchronous co-channel digital signals using an antenna array".
"""

from typing import NamedTuple

import numpy as np

from symlift._lifting.unmixing.starts.bounded import Bounded

_ROWS = 10_000  # enough to tell two modes from one; the last regression takes all rows


class Levels(NamedTuple):
    """How well outputs keep to the levels ±1.

    ``scatter`` is their variance about the nearer level. ``certainty`` is the least ratio, over
    sites, of what the other sites leave open about its level to what its own value leaves open.
    """

    scatter: float
    certainty: float


def has_two_modes(x: np.ndarray, unmixing: np.ndarray) -> bool:
    """Whether most sites keep closer to ±1 than uniform values do, whose scatter is 1/3."""
    y = _outputs(x[:_ROWS], unmixing)[0]
    return bool(np.median(np.abs(y).var(axis=0)) < 1 / 4)


def with_sites_parted(
    bounded: Bounded, rotation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Part the sites that share rows, for as long as the loss falls.

    A descent can end with one row on the sum of two neighbours, and another on their difference,
    which varies least of all rows. Turning that pair by 45° gives each site a row of its own.
    """
    x, least, idle = bounded.samples[:_ROWS], bounded.loss(rotation), 0
    best, half = rotation, np.float32(0.5**0.5)

    def losses(y: np.ndarray) -> np.ndarray:
        return np.mean(bounded.excess(y) ** 2, axis=0)

    while idle < 3:  # a turn may only move the flaw along, and the next one remove it
        y = x @ rotation.T.astype(np.float32)
        weak = int(y.var(axis=0).argmin())
        rises = losses(half * (y + y[:, [weak]])) + losses(half * (y - y[:, [weak]])) - losses(y)
        rises[weak] = np.inf
        pair, rotation = [weak, int(rises.argmin())], rotation.copy()
        rotation[pair] = np.array([[half, half], [half, -half]]) @ rotation[pair]
        rotation = bounded.descend(rotation, 60, 0.01, rng, verbose=False)
        loss = bounded.loss(rotation)
        idle = 0 if loss < (1 - 0.1 / len(rotation)) * least else idle + 1
        if loss < least:
            best, least = rotation, loss
    return best


def fit_levels(x: np.ndarray, unmixing: np.ndarray) -> np.ndarray:
    """A nearby matrix, orthogonal or not, whose outputs are the levels ±1 and independent noise."""
    for rows in [x[:_ROWS]] * 5 + [x]:
        y, levelled = _outputs(rows, unmixing)
        levels = np.sign(y)
        # Two rows that decide alike would make this singular.
        squares = levels.T @ levels + 1e-3 * np.eye(len(unmixing))
        unmixing = np.linalg.pinv(np.linalg.solve(squares, levels.T @ levelled).T)
    return unmixing


def levels_of(x: np.ndarray, unmixing: np.ndarray) -> Levels:
    y = _outputs(x[:_ROWS], unmixing)[0]
    scatter = np.abs(y).var(axis=0) + 1e-4  # closer than 1%, a level counts as exact
    unsure = np.mean(1 - np.tanh(y / scatter) ** 2, axis=0) + 1 / len(y)
    covariance = np.cov(np.sign(y).T) + 1e-9 * np.eye(len(unmixing))
    unexplained = 1 / np.linalg.inv(covariance).diagonal()
    return Levels(float(scatter.mean()), float(np.min(unexplained / unsure)))


def _outputs(x: np.ndarray, unmixing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs, whose mean size is 1 in each row and at each site, and the rows scaled alike."""
    y = x @ unmixing.T.astype(np.float32)
    y /= np.abs(y).mean(axis=0)
    gains = np.abs(y).mean(axis=1, keepdims=True) + np.float32(1e-9)
    return y / gains, x / gains
