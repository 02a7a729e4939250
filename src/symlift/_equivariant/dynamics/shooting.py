"""A law of few terms for one body, from a record that is too short and noisy for a wide search.

A filmed fall has a few dozen frames, and none to hold out. So each small set of the forces of
elementary mechanics is fitted to the positions themselves, by multiple shooting (Bock, "Numerical
treatment of inverse problems in chemical reaction kinetics"). Those residuals are independent, and
an information criterion can choose among the sets.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from symlift._equivariant.dynamics.trajectories import Motion
from symlift._equivariant.dynamics.windows import AccelerationWindows

_MOST_TERMS, _RIVALS = 4, 3
"""So many sets of each size, those that best fit the windows, are fitted to the positions."""

_COST = 9
"""A parameter must lower χ² by this much, which is three standard errors."""


class Force(NamedTuple):
    """x |x|^power, where x is the position "q" or the velocity "v"; or a constant vector.

    That is "k", the known vector whose index is ``power``, or "h", with a weight for each axis.
    """

    vector: str
    power: int = 0

    def __str__(self) -> str:
        return _NAMES.get(self, "the known vector")


_NAMES = {
    Force("h"): "a uniform field",
    Force("q"): "a spring",
    Force("q", 2): "a cubic spring",
    Force("q", -1): "a constant central force",
    Force("q", -3): "an inverse-square force",
    Force("v"): "linear drag",
    Force("v", 1): "quadratic drag",
}


@dataclass(frozen=True)
class ShortLaw:
    """``misses`` ``(n_frames, dim)`` are what it leaves of the positions, in the order of time.

    ``noise`` is their standard deviation, and a lower ``score``, which counts as χ² does, is
    better.
    """

    forces: tuple[Force, ...]
    known: np.ndarray
    weights: np.ndarray
    misses: np.ndarray
    noise: float
    score: float

    def accelerations(self, states: np.ndarray) -> np.ndarray:
        """At states ``(..., 2, dim)``."""
        return _columns(self.forces, self.known, states) @ self.weights

    def field(self) -> np.ndarray:
        """The uniform field that was found, as one row; or no row."""
        dim = self.known.shape[1]
        return self.weights[: dim * (Force("h") in self.forces)].reshape(-1, dim)


def short_laws(
    motion: Motion, windows: AccelerationWindows, known: np.ndarray, field: bool, origin: bool
) -> list[ShortLaw]:
    """Fitted laws, best first. They may hold a ``field``, and forces about the ``origin``."""
    distances = np.linalg.norm(motion.states, axis=-1)
    library = [Force("h")] * field + [Force("k", i) for i in range(len(known))]
    # On one side of a line's origin, a constant central force is a uniform field.
    powers = [-3] if library and known.shape[1] == 1 else [-1, -3]
    powers = [0, 2, *powers * bool(distances.min() > 0.1 * distances.mean())]
    library += [Force("q", n) for n in powers * origin] + [Force("v"), Force("v", 1)]
    stretches = _Stretches.of(motion, 4 * windows.frames.shape[1])
    laws: list[ShortLaw] = []
    for size in range(min(_MOST_TERMS, len(library)) + 1):
        guesses = [_guess(forces, known, windows) for forces in combinations(library, size)]
        for _, forces, weights in sorted(guesses, key=lambda guess: guess[0])[:_RIVALS]:
            laws += filter(None, [stretches.fitted(forces, known, weights)])
        if laws and min(laws, key=lambda law: law.score).score < min(
            (law.score for law in laws if len(law.forces) >= size - 1), default=np.inf
        ):
            break  # two more terms have not helped
    return sorted(laws, key=lambda law: law.score)


def _columns(forces: tuple[Force, ...], known: np.ndarray, states: np.ndarray) -> np.ndarray:
    """What each weight adds to the acceleration, ``(..., dim, n_weights)``."""
    shape = states[..., 0, :].shape
    columns = [np.zeros((*shape, 0))]
    for vector, power in forces:
        if vector in "hk":
            constants = np.eye(shape[-1]) if vector == "h" else known[power, :, None]
            columns.append(np.broadcast_to(constants, (*shape, constants.shape[1])))
        else:
            x = states[..., "qv".index(vector), :]
            columns.append((x * np.vecdot(x, x)[..., None] ** (power / 2))[..., None])
    return np.concatenate(columns, -1)


def _guess(
    forces: tuple[Force, ...], known: np.ndarray, windows: AccelerationWindows
) -> tuple[float, tuple[Force, ...], np.ndarray]:
    """The score and the weights of a linear fit to the windows' mean accelerations."""
    target = windows.means.ravel()
    at_nodes = _columns(forces, known, windows.smooth[:, :, :, 0])
    design = np.einsum("ns,nsdk->ndk", windows.quadrature, at_nodes).reshape(len(target), -1)
    sizes = np.linalg.norm(design, axis=0).clip(np.finfo(float).tiny)
    weights = np.linalg.lstsq(design / sizes, target, rcond=1e-8)[0] / sizes
    return float(np.linalg.norm(target - design @ weights)), forces, weights


@dataclass(frozen=True)
class _Stretches:
    """Pieces of the trajectories, each of which has a starting state of its own.

    ``positions`` ``(n, length, dim)`` and ``times`` ``(n, length)`` repeat the last frame of a
    shorter piece, where ``seen`` is False. ``starts`` ``(n, 2, dim)`` are guesses at the starting
    states.
    """

    positions: np.ndarray
    times: np.ndarray
    seen: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, motion: Motion, most: int) -> "_Stretches":
        """Cut at breaks in the record, and into pieces short enough for a rough law to follow."""
        breaks = (np.diff(motion.owners) != 0) | (np.diff(motion.times) > 6 * motion.typical_step())
        pieces = [
            piece
            for run in np.split(np.arange(len(motion.times)), np.flatnonzero(breaks) + 1)
            for piece in np.array_split(run, -(-len(run) // min(most, 128)))
            if len(piece) >= 3
        ]
        places = np.arange(max(map(len, pieces), default=1))
        rows = np.array([piece[np.minimum(places, len(piece) - 1)] for piece in pieces])
        positions, times = motion.states[rows, 0, 0], motion.times[rows] - motion.times[rows[:, :1]]
        starts = [
            np.polynomial.polynomial.polyfit(t[:size], q[:size], 2)[:2]
            for t, q, piece in zip(times, positions, pieces, strict=True)
            for size in [min(len(piece), max(most // 4, 4))]
        ]
        seen = places < np.array([len(piece) for piece in pieces])[:, None]
        return cls(positions, times, seen, np.array(starts))

    def fitted(
        self, forces: tuple[Force, ...], known: np.ndarray, weights: np.ndarray
    ) -> ShortLaw | None:
        """Least squares on the positions; None if the law runs away or has too many parameters."""
        n_weights, n_values = len(weights), self.positions[self.seen].size
        own = np.arange(self.starts.size).reshape(len(self.starts), -1) + n_weights
        # Every parameter counts in a unit of its own size, so that the data's units cannot matter.
        reach = np.ptp(self.positions, axis=1).max() or 1.0
        duration = self.times.max()
        at_starts = _columns(forces, known, np.add(self.starts, [[0], [reach / duration]]))
        pushes = reach / duration**2 / np.linalg.norm(at_starts, axis=1).mean(0)
        sizes = np.broadcast_to([[reach], [reach / duration]], self.starts.shape)
        units, origin = np.r_[pushes, sizes.ravel()], np.r_[weights, self.starts.ravel()]
        nudges = np.zeros((1 + n_weights + own.shape[1], len(units)))
        nudges[1 : 1 + n_weights, :n_weights] = np.eye(n_weights)
        nudges[1 + n_weights + np.arange(own.shape[1]), own] = 1

        def paths(points: np.ndarray) -> np.ndarray:
            points = origin + units * points
            starts = points[:, own].reshape(-1, *self.starts.shape)
            return self._paths(forces, known, points[:, :n_weights], starts)[:, self.seen] / reach

        def misses(point: np.ndarray) -> np.ndarray:
            return (paths(point[None])[0] - self.positions[self.seen] / reach).ravel()

        def slopes(point: np.ndarray) -> np.ndarray:
            """The pieces do not affect each other, so one nudge serves all their starts."""
            moved = paths(point + 1e-7 * nudges)
            change = np.moveaxis(moved[1:] - moved[0], 0, -1) / 1e-7
            mine = np.eye(len(own))[np.nonzero(self.seen)[0], None, :, None]
            of_starts = (mine * change[:, :, None, n_weights:]).reshape(n_values, -1)
            return np.nan_to_num(np.c_[change.reshape(n_values, -1)[:, :n_weights], of_starts])

        with np.errstate(all="ignore"):
            start = np.zeros(len(units))
            if n_values < len(units) + 4 or not np.isfinite(misses(start)).all():
                return None
            best = least_squares(misses, start, slopes, ftol=1e-4, gtol=1e-12, max_nfev=15)
        squares = max(2 * best.cost, 1e-18 * n_values)  # below this lies the integrator's error
        weights = (origin + units * best.x)[:n_weights]
        # Between laws that fit alike, prefer low powers of the position, and a drag that slows.
        last = zip(forces[::-1], weights[::-1], strict=False)
        rarity = sum(2 * abs(n) * (x == "q") + 4 * (x == "v" and w > 0) for (x, n), w in last)
        score = (n_values - own.size) * np.log(squares) + _COST * n_weights + rarity
        return ShortLaw(
            forces,
            known,
            weights,
            -reach * best.fun.reshape(-1, known.shape[1]),
            float(reach * np.sqrt(squares / (n_values - len(units)))),
            float(score),
        )

    def _paths(
        self, forces: tuple[Force, ...], known: np.ndarray, weights: np.ndarray, states: np.ndarray
    ) -> np.ndarray:
        """Classical Runge–Kutta steps from frame to frame, for each row of weights at once."""

        def rates(states: np.ndarray) -> np.ndarray:
            pulls = _columns(forces, known, states) @ weights[:, None, :, None]
            return np.concatenate([states[..., 1:, :], pulls.mT], -2)

        path = [states[..., 0, :]]
        for before, after in pairwise(self.times.T):
            step = (after - before)[:, None, None]
            k1 = rates(states)
            k2 = rates(states + step / 2 * k1)
            k3 = rates(states + step / 2 * k2)
            states = states + step / 6 * (k1 + 2 * k2 + 2 * k3 + rates(states + step * k3))
            path.append(states[..., 0, :])
        return np.stack(path, 2)
