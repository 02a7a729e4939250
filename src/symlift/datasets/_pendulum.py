"""The springy pendulum of "The passive symmetries of machine learning", appendix A."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

from symlift._core.errors import InputError
from symlift._core.random import Seed, generator


@dataclass(frozen=True)
class Trajectories:
    """Simulated motion, as :func:`make_pendulum` returns it.

    Attributes
    ----------
    q, p : ndarray of shape (n_trajectories, n_steps, n_bodies, dim)
        The positions and the momenta.
    dt : float
        The time from one step to the next.
    gravity : ndarray of shape (dim,)
        The true acceleration of gravity.
    """

    q: np.ndarray
    p: np.ndarray
    dt: float
    gravity: np.ndarray


def make_pendulum(
    n_trajectories: int,
    n_steps: int = 5,
    *,
    dt: float = 0.2,
    gravity: Sequence[float] | np.ndarray = (0.0, 0.0, -1.0),
    stiffness: Sequence[float] = (1.0, 2.0),
    warm_up: int = 0,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Trajectories:
    """Simulate unit masses that hang from the origin in a chain of springs of unit length.

    The energy is ``Σ |p[i]|²/2 + k[i] (|q[i] − q[i−1]| − 1)²/2 − g·q[i]``, where ``k`` is the
    stiffness and ``g`` is gravity. Each trajectory starts near the hanging position. The default is
    the double pendulum of the paper's published experiments, whose lower spring is twice as stiff
    as the paper's text says.

    Parameters
    ----------
    n_trajectories : int
        The number of trajectories.
    n_steps : int
        The number of states that are recorded of each.
    dt : float
        The time from one state to the next.
    gravity : sequence of float
        The acceleration of gravity. Its number of components sets the dimension of space.
    stiffness : sequence of float
        The constant of each spring, from the top. There is one body for each spring.
    warm_up : int
        Each trajectory runs for a random number of steps, up to this, before it is recorded.
    noise : float
        The standard deviation of the Gaussian noise that is added to each value.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Trajectories
        The positions ``q`` and momenta ``p``, with ``dt`` and ``gravity``.

    References
    ----------
    "The passive symmetries of machine learning", appendix A.

    Examples
    --------
    >>> from symlift import datasets
    >>> datasets.make_pendulum(10, 5, random_state=0).q.shape
    (10, 5, 2, 3)
    """
    g, k = np.array(gravity, float), np.array(stiffness, float)
    if g.ndim != 1 or not np.isfinite(g).all() or not g.any():
        raise InputError(f"gravity must be one finite, non-zero vector; got {gravity!r}.")
    if k.ndim != 1 or not k.size or not (np.isfinite(k) & (k > 0)).all():
        raise InputError(f"stiffness must list a positive number per spring; got {stiffness!r}.")
    if n_trajectories < 1 or n_steps < 2 or warm_up < 0 or not 0 < dt < np.inf:
        raise InputError(
            "make_pendulum needs n_trajectories ≥ 1, n_steps ≥ 2, warm_up ≥ 0 and dt > 0; got "
            f"{n_trajectories}, {n_steps}, {warm_up} and {dt}."
        )
    rng = generator(random_state)
    shape = (n_trajectories, len(k), len(g))

    def flow(_: float, state: np.ndarray) -> np.ndarray:
        q, p = state.reshape(2, *shape)
        spring = np.diff(q, axis=1, prepend=0)
        tension = k[:, None] * spring * (1 - 1 / np.linalg.norm(spring, axis=2, keepdims=True))
        return np.stack([p, np.diff(tension, axis=1, append=0) + g]).ravel()

    hanging = np.outer(1.5 * np.arange(1, len(k) + 1), g / np.linalg.norm(g))
    start = np.stack([rng.normal(hanging, 0.2, shape), rng.normal(0, 0.4, shape)])
    times = dt * np.arange(warm_up + n_steps)
    path = solve_ivp(flow, (0, times[-1]), start.ravel(), "DOP853", times, rtol=1e-10, atol=1e-10).y
    states = np.moveaxis(path.reshape(2, *shape, -1), -1, 2)
    window = rng.integers(0, warm_up + 1, (n_trajectories, 1)) + np.arange(n_steps)
    states = states[:, np.arange(n_trajectories)[:, None], window]
    q, p = rng.normal(states, noise)
    return Trajectories(q, p, dt, g)
