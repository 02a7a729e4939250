"""Continuing observed positions: find the state whose motion fits the latest ones, and run on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

from symlift._core.errors import InputError

MAX_STEPS = 100_000  # beyond this, times are probably on another clock
_TOLERANCE = 1e-10  # far below the nudge, so that finite differences of paths hold
_NUDGE = 1e-6  # of a state, for finite differences
_NEWTON_STEPS = 8  # Gauss–Newton converges within these, or not at all
_MOST_FRAMES = 512  # more barely lower the noise in a state
_BATCH = 25  # trajectories that share the integrator's steps
_EFFORT = 2000
"""A path may take this many evaluations of the law for each typical step of the training data."""


class _RunawayError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Forecaster:
    """``field`` maps states ``(n, 2, n_bodies, dim)`` to their rates of change.

    ``scale`` holds the typical position and momentum, ``step`` the typical time between frames, and
    ``noise`` the standard deviation of a measured coordinate.
    """

    field: Callable[[np.ndarray], np.ndarray]
    scale: np.ndarray
    step: float
    noise: float

    def forecast(
        self, runs: Sequence[np.ndarray], clocks: Sequence[np.ndarray], ats: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """The positions at the times ``ats``, after each run ``(steps, n_bodies, dim)``."""
        for i, (clock, at) in enumerate(zip(clocks, ats, strict=True)):
            if len(clock) < 2:
                raise InputError(f"Trajectory {i} needs two whole frames to show a velocity.")
            if (at < clock[-1]).any():
                raise InputError(
                    f"at holds the time {at.min():.12g}, but trajectory {i} is observed until "
                    f"{clock[-1]:.12g}. A forecast runs on from the last frame, on the same clock."
                )
            if (at > clock[-1] + MAX_STEPS * self.step).any():
                raise InputError(
                    f"at holds the time {at.max():.12g}, which is more than {MAX_STEPS:,} steps of "
                    f"{self.step:.3g} ahead. Check that it is on the same clock as times."
                )
        batches = (slice(i, i + _BATCH) for i in range(0, len(runs), _BATCH))
        return [path for b in batches for path in self._continued(runs[b], clocks[b], ats[b])]

    def _continued(
        self, runs: Sequence[np.ndarray], clocks: Sequence[np.ndarray], ats: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        ahead = [at - clock[-1] for at, clock in zip(ats, clocks, strict=True)]
        try:
            states = self._last_states(runs, [clock - clock[-1] for clock in clocks])
            return [path[:, 0] for path in self._paths(states[:, None], ahead)]
        except _RunawayError:
            raise InputError(
                "The forecast diverges: the learned motion runs away or meets a singularity. Start "
                "from motion like that of the training data, or ask for an earlier time."
            ) from None

    def _last_states(self, runs: Sequence[np.ndarray], ages: Sequence[np.ndarray]) -> np.ndarray:
        """Fit ever more of the latest frames, while the law explains them to within the noise.

        More frames average the noise away, but the law's own error grows with their age.
        """
        states = np.array([[run[-1], np.zeros_like(run[-1])] for run in runs])
        live, size = np.arange(len(runs)), 2
        while len(live) and size <= _MOST_FRAMES:
            recent = [(runs[i][-size:], ages[i][-size:]) for i in live.tolist()]
            try:
                fitted, scatter = self._shoot(states[live], recent)
            except _RunawayError:
                if size == 2:
                    raise
                break
            # Few frames can scatter widely by chance.
            good = scatter <= self.noise * (1.2 + 3 / np.sqrt(size * runs[0][0].size))
            good |= size == 2
            states[live[good]] = fitted[good]
            live = np.array([i for i in live[good] if len(runs[i]) > size], int)
            size *= 2
        return states

    def _shoot(
        self, states: np.ndarray, recent: list[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gauss–Newton on the last states: those that fit best, and the scatter that they leave.

        All trajectories and their finite differences go through the integrator together, which a
        call of SciPy's ``least_squares`` for each would rule out.
        """
        size, states = states[0].size, states.copy()
        units = np.broadcast_to(self.scale[:, None, None], states.shape[1:])
        nudges = _NUDGE * np.eye(size + 1, size, -1).reshape(-1, *units.shape) * units
        scatter = np.zeros(len(states))
        for _ in range(_NEWTON_STEPS):
            paths = self._paths(states[:, None] + nudges, [ages for _, ages in recent])
            largest = 0.0
            for i, (path, (seen, _)) in enumerate(zip(paths, recent, strict=True)):
                path = path.swapaxes(0, 1).reshape(size + 1, -1)
                slopes, miss = (path[1:] - path[0]).T / _NUDGE, seen.ravel() - path[0]
                step = np.linalg.lstsq(slopes, miss, rcond=1e-7)[0]
                states[i] += step.reshape(units.shape) * units
                left = np.linalg.norm(miss - slopes @ step)
                scatter[i] = left / np.sqrt(max(len(miss) - size, 1))
                largest = max(largest, float(np.linalg.norm(step)))
            # The error that is left is of the order of the last step's square.
            if largest < 1e-4:
                break
        return states, scatter

    def _paths(self, starts: np.ndarray, times: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For starts ``(n, m, 2, n_bodies, dim)``, the positions ``(len(times[i]), m, ...)``.

        The times of one trajectory share a sign. Each runs on a clock of its own, from 0 to 1.
        """
        spans = np.array([t[np.argmax(abs(t))] if len(t) else 0.0 for t in times])
        calls = iter(range(int(_EFFORT * (1 + abs(spans).max() / self.step))))

        def rates(_: float, flat: np.ndarray) -> np.ndarray:
            change = self.field(flat.reshape(-1, *starts.shape[2:])).reshape(len(starts), -1)
            if next(calls, None) is None or not np.isfinite(change).all():
                raise _RunawayError
            return (change * spans[:, None]).ravel()

        floor = _TOLERANCE * np.broadcast_to(self.scale[:, None, None], starts.shape).ravel()
        fractions = [t / (span or 1) for t, span in zip(times, spans, strict=True)]
        stops = np.unique(np.concatenate([[1.0], *fractions]))
        result = solve_ivp(
            rates, (0, 1), starts.ravel(), "DOP853", stops, rtol=_TOLERANCE, atol=floor
        )
        if (
            not result.success
            or abs(result.y).max() > 1e6 * abs(starts).max() + 1e6 * self.scale.max()
        ):
            raise _RunawayError
        states = result.y.T.reshape(-1, *starts.shape)
        return [states[np.searchsorted(stops, f), i, :, 0] for i, f in enumerate(fractions)]
