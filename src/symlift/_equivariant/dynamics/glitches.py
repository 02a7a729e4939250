"""Finding frames that jump off a smooth path, as when a tracker slips or a camera repeats one.

A few such frames hold more apparent acceleration than all the true motion does. Each frame is
compared with a polynomial through its neighbours. At a sharp turn the neighbours disagree with that
polynomial too, so a frame is a glitch only if it misses by far more than they do.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d

_NEIGHBOURS, _DEGREE = 8, 4  # a quartic through eight frames leaves three to judge it by
_SIGMAS = 6  # noise does not pass this in any record
_ROUNDS = 3  # each round can find one more glitch among the same neighbours
_NEGLIGIBLE = 1e-3
"""However clean the data, their noise counts as this fraction of the move between frames."""


def find_glitches(states: np.ndarray, times: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A mask over the frames of ``Motion``. Very short trajectories are not examined."""
    glitch = np.zeros(len(times), bool)
    rows = np.flatnonzero(np.bincount(owners)[owners] >= 2 * _NEIGHBOURS)
    if not len(rows):
        return glitch
    states, times, owners = states[rows], times[rows], owners[rows]
    floor = _NEGLIGIBLE * np.median(np.linalg.norm(np.diff(states, axis=0), axis=-1), axis=0)
    suspect = np.zeros(len(rows), bool)
    # A glitch makes its neighbours miss too, so each round suspects only the worst frame nearby.
    for _ in range(_ROUNDS + 1):
        miss, scatter = _misses(states, times, owners, ~suspect)
        noise = np.maximum(np.median(scatter, axis=0), floor) + np.finfo(float).tiny
        glitch[rows] = suspect & (miss > _SIGMAS * np.maximum(noise, scatter)).any((1, 2))
        score = np.minimum(miss, 1e12 * noise) / noise
        score = score.max((1, 2)) * ~suspect
        worst = (score > _SIGMAS) & (score == maximum_filter1d(score, _NEIGHBOURS + 1))
        worst &= np.bincount(owners, ~(suspect | worst))[owners] > _NEIGHBOURS
        if not worst.any():
            break
        suspect |= worst
    return glitch


def _misses(
    states: np.ndarray, times: np.ndarray, owners: np.ndarray, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's miss from the path of its trusted neighbours, and their own scatter about it.

    Both have the shape ``(n, orders, n_bodies)``, and estimate the noise where there is only noise.
    """
    pool = np.flatnonzero(trusted)
    place = np.searchsorted(pool, np.arange(len(times)))
    lowest, end = (np.searchsorted(owners[pool], owners, side) for side in ("left", "right"))
    first = np.clip(place - _NEIGHBOURS // 2, lowest, end - _NEIGHBOURS - trusted)
    near = first[:, None] + np.arange(_NEIGHBOURS)
    near = pool[near + (trusted[:, None] & (near >= place[:, None]))]

    clock = times[near] - times[:, None]
    clock /= abs(clock).max(1, keepdims=True)
    basis, triangle = np.linalg.qr(clock[..., None] ** np.arange(_DEGREE, -1, -1))
    # The last coefficient is the polynomial's value at the frame's own time.
    weights, stiffness = basis[..., -1], triangle[:, -1, -1]
    moves = states[near] - states[:, None]
    miss = np.einsum("nk,nk...->n...", weights / np.hypot(1, stiffness)[:, None], moves)
    left = moves - np.einsum("nkl,nl...->nk...", basis @ basis.mT, moves)
    scatter = (left**2).mean(-1).sum(1) / (_NEIGHBOURS - _DEGREE - 1)
    return np.sqrt((miss**2).mean(-1)), np.sqrt(scatter)
