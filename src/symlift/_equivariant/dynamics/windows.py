"""Turning noisy trajectories into samples of a law of motion, without differentiating them.

For weights c with Σ c_k = Σ c_k t_k = 0, the sum Σ c_k q(t_k) is exactly a weighted mean of the
acceleration between the first and the last time. That holds at any times, and a longer window
averages the noise away without biasing the law. This is the weak form of Newton's second law.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from symlift._equivariant.dynamics.trajectories import Motion

_NODES = 5
"""Gauss nodes in a window. They integrate its acceleration to about one part in 10⁴."""

_QUIET = 0.01
"""Windows grow until the noise of a sample is this fraction of its size."""

_BLURRED = 0.8
"""They stop short of a length at which the motion averages out to this fraction of its power."""

_FEWEST_WINDOWS = 100
"""A wide search needs about this many, so that 15 can be held out."""


@dataclass(frozen=True)
class AccelerationWindows:
    """Samples of the acceleration a(t). Each is scaled down by as much as its noise calls for.

    Attributes
    ----------
    frames : (n, size)
        Indices into the trajectories.
    means : (n, n_bodies, dim)
        The observed mean accelerations. They should equal Σ_s quadrature_s · a(node s).
    quadrature : (n, nodes)
    smooth : (n, nodes, 2, n_bodies, dim)
        Positions and velocities at the nodes, from a polynomial through the window.
    response : (n, nodes, 2, nodes)
        What the accelerations at the nodes add to those: the part of their double integral that the
        polynomial cannot follow.
    noise_gain : (n,)
        The noise in ``means``, for unit noise in the positions.
    noisy : bool
        Whether the noise calls for longer windows than the record or the motion allows.
    cramped : bool
        Whether it is the record's length that held them back.
    """

    frames: np.ndarray
    means: np.ndarray
    quadrature: np.ndarray
    smooth: np.ndarray
    response: np.ndarray
    noise_gain: np.ndarray
    noisy: bool
    cramped: bool


def acceleration_windows(motion: Motion, fewest: int = _FEWEST_WINDOWS) -> AccelerationWindows:
    """Windows of the length that the noise in the positions calls for."""
    variance = (motion.noise()[0] ** 2).sum() * motion.states.shape[-1]
    frames, peak, size = motion.windows(3), 0.0, 3
    while len(longer := motion.windows(size, max(1, size // 4))) >= fewest:
        weights, means = _mean_accelerations(motion, longer[:: 1 + len(longer) // 2000])
        gains = (weights**2).sum(1)
        usual = gains <= 2 * np.median(gains)
        power = _capped_mean((means[usual] ** 2).sum((1, 2)))
        noise = variance * gains[usual].mean()
        if peak and power - noise < _BLURRED * peak:
            break
        frames, size = longer, size + 2 * max(1, size // 6)
        if noise <= _QUIET**2 * power:
            break
        if noise < power / 4:
            peak = max(peak, power - noise)
    weights, means = _mean_accelerations(motion, frames)
    noisy = variance * np.median((weights**2).sum(1)) > (2 * _QUIET) ** 2 * np.mean(
        (means**2).sum((1, 2))
    )
    spread = variance * (weights**2).sum(1) + _QUIET**2 * np.median((means**2).sum((1, 2)))
    precision = np.sqrt(np.median(spread) / spread) if spread.all() else np.ones(len(frames))

    clock, half = _clock(motion, frames)
    nodes, degree = legendre.leggauss(_NODES)[0], min(frames.shape[1] - 1, 3)
    # In Legendre series: the polynomial that is 1 at one node and 0 at the rest, integrated twice.
    pushes = legendre.legint(np.linalg.inv(legendre.legvander(nodes, _NODES - 1)), 2)
    pushed = legendre.legvander(clock, _NODES + 1) @ pushes * half[:, None, None] ** 2
    fit = np.linalg.pinv(legendre.legvander(clock, degree))
    rates = np.stack([np.ones_like(half), 1 / half], 1)[:, None, :, None]
    smoothing = _value_and_slope(nodes, np.eye(degree + 1)) * rates @ fit[:, None]
    direct = _value_and_slope(nodes, pushes) * rates * half[:, None, None, None] ** 2
    return AccelerationWindows(
        frames,
        means * precision[:, None, None],
        np.einsum("nk,nks->ns", weights, pushed) * precision[:, None],
        np.einsum("nsok,nk...->nso...", smoothing, motion.states[frames, 0]),
        direct - smoothing @ pushed[:, None],
        np.linalg.norm(weights, axis=1) * precision,
        bool(noisy),
        len(longer) < fewest,
    )


def step_windows(motion: Motion) -> np.ndarray:
    """Pairs of frames ``(n, 2)``, far enough apart that the step between them exceeds the noise."""
    variance = 2 * (motion.noise() ** 2).sum(1) * motion.states.shape[-1]
    pairs, peak, lag = motion.windows(2)[:, [0, -1]], np.zeros(2), 1
    while len(longer := motion.windows(lag + 1, max(1, lag // 2))[:, [0, -1]]) >= _FEWEST_WINDOWS:
        power = _capped_mean((np.diff(motion.states[longer], axis=1) ** 2).sum((1, 3, 4)))
        speed = (power - variance) / lag**2
        if ((speed < (1 + _BLURRED) / 2 * peak) & (peak > 0)).any():
            break
        pairs, lag = longer, 2 * lag
        if (variance <= (3 * _QUIET) ** 2 * power).all():
            break
        peak = np.maximum(peak, speed * (variance < power / 4))
    return pairs


def disjoint(frames: np.ndarray) -> np.ndarray:
    """The indices of windows that share no frames, and so no noise."""
    chosen, end = [], -1
    for i, (first, last) in enumerate(frames[:, [0, -1]].tolist()):
        if first > end:
            chosen.append(i)
            end = last
    return np.array(chosen)


def _capped_mean(squares: np.ndarray) -> np.ndarray:
    """A mean down the first axis that the few windows across a slip of the tracker cannot rule."""
    return np.minimum(squares, 3 * np.quantile(squares, 0.8, axis=0)).mean(0)


def _clock(motion: Motion, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of each window, mapped onto −1 to 1, and half its duration."""
    times = motion.times[frames] - motion.times[frames[:, :1]]
    return 2 * times / times[:, -1:] - 1, times[:, -1] / 2


def _mean_accelerations(motion: Motion, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights c that give the curvature of a fitted parabola, and Σ c_k q_k."""
    clock, half = _clock(motion, frames)
    weights = 2 * np.linalg.pinv(clock[..., None] ** np.arange(3))[:, 2] / half[:, None] ** 2
    moves = motion.states[frames, 0] - motion.states[frames[:, :1], 0]
    return weights, np.einsum("nk,nk...->n...", weights, moves)


def _value_and_slope(points: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The Legendre series in each column at ``points``, and its derivative: ``(points, 2, k)``."""
    return np.stack([legendre.legval(points, s).T for s in (series, legendre.legder(series))], 1)
