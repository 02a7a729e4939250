"""Trajectories as they are measured: of unequal lengths, at uneven times, with gaps and noise."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from symlift._core.data.containers import native
from symlift._core.data.numeric import placeholders
from symlift._core.errors import InputError
from symlift._dimensions.quantities import in_units, measured
from symlift._equivariant.common.inputs import finite
from symlift._equivariant.dynamics.glitches import find_glitches

Units = tuple[str | None, str | None, str | None]
"""Those of positions, momenta and times, where they came as Pint quantities."""

_LONGEST = 2.1
"""A window that lasts this many times the usual spans a break in the record, and is left out."""


@dataclass(frozen=True)
class Motion:
    """Frames one after another, without those that lack a value or jump off the path.

    Attributes
    ----------
    states : (n_frames, orders, n_bodies, dim)
        The positions and, as a second order, the momenta if there are any.
    times : (n_frames,)
    owners : (n_frames,)
        The trajectory of each frame, from 0 to ``n_trajectories`` − 1.
    glitches : (n_glitches, 2)
        The trajectory and the frame, as the user counts them, of each jump that was left out.
    """

    states: np.ndarray
    times: np.ndarray
    owners: np.ndarray
    n_trajectories: int
    units: Units
    glitches: np.ndarray

    @classmethod
    def checked(
        cls, q: Any, p: Any, dt: Any, times: Any, units: Units = (None, None, None)
    ) -> "Motion":
        """From the arguments of ``EquivariantDynamics.fit``."""
        runs, q_unit = _runs(q, "q", units[0])
        states, p_unit = [run[:, None] for run in runs], None
        if p is not None:
            momenta, p_unit = _runs(p, "p", units[1])
            if [run.shape for run in momenta] != [run.shape for run in runs]:
                raise InputError(
                    "q and p must hold as many trajectories, each of the same shape; got "
                    f"{len(runs)} and {len(momenta)}, starting with {runs[0].shape} and "
                    f"{momenta[0].shape}."
                )
            states = [np.stack(pair, 1) for pair in zip(runs, momenta, strict=True)]
        if (dt is None) == (times is None):
            raise InputError("Give either dt, the time between frames, or times, one for each.")
        if times is None:
            step, time_unit = interval(dt, units[2])
            clocks = [step * np.arange(len(run)) for run in runs]
        else:
            clocks, time_unit = clock_readings(times, "times", len(runs), units[2])
        for i, (run, clock) in enumerate(zip(runs, clocks, strict=True)):
            _check_clock(i, clock, len(run))
        frames, clock = np.concatenate(states), np.concatenate(clocks)
        owners = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        coded = np.any([placeholders(column) for column in frames.reshape(len(frames), -1).T], 0)
        whole = np.flatnonzero(~(np.isnan(frames).any((1, 2, 3)) | coded))
        jumps = find_glitches(frames[whole], clock[whole], owners[whole])
        kept, lost = whole[~jumps], whole[jumps]
        glitches = np.c_[owners[lost], lost - np.searchsorted(owners, owners[lost])]
        units = q_unit, p_unit, time_unit
        return cls(frames[kept], clock[kept], owners[kept], len(runs), units, glitches)

    def separate(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The positions and the times of each trajectory."""
        cuts = np.searchsorted(self.owners, range(1, self.n_trajectories))
        return np.split(self.states[:, 0], cuts), np.split(self.times, cuts)

    def windows(self, size: int, stride: int = 1) -> np.ndarray:
        """The indices ``(n, size)`` of runs of consecutive frames, starting ``stride`` apart."""
        first = np.arange(max(len(self.times) - size + 1, 0))
        place = first - np.searchsorted(self.owners, self.owners[first])
        first = first[(self.owners[first] == self.owners[first + size - 1]) & (place % stride == 0)]
        if len(first):
            duration = self.times[first + size - 1] - self.times[first]
            first = first[duration <= _LONGEST * np.median(duration)]
        return first[:, None] + np.arange(size)

    def blocks(self, windows: np.ndarray) -> np.ndarray:
        """A label for each window, shared by stretches that are too alike to test each other."""
        owners = self.owners[windows[:, 0]]
        stretch = (np.arange(len(owners)) - np.searchsorted(owners, owners)) // max(
            len(owners) // 40, 4
        )
        return np.unique(owners * len(owners) + stretch, return_inverse=True)[1]

    def typical_step(self) -> float:
        """The median time between frames."""
        return float(np.median(np.diff(self.times[self.windows(2)])))

    def position_noise(self) -> float:
        """``noise`` for the positions of all bodies together."""
        return float(np.sqrt(np.mean(self.noise()[0] ** 2)))

    def noise(self) -> np.ndarray:
        """The standard deviation of the noise in a coordinate, ``(orders, n_bodies)``.

        A divided difference of high order removes smooth motion and keeps independent noise. Where
        the motion is coarsely sampled some of it remains, so this errs on the high side.
        """
        lengths = np.bincount(self.owners)[self.owners]
        size = int(min(9, np.median(lengths))) if len(lengths) else 0
        if size < 4:
            return np.zeros(self.states.shape[1:3])
        windows = self.windows(size, 1 + len(self.times) // 5000)
        times = self.times[windows] - self.times[windows[:, :1]]
        gaps = (times[:, :, None] - times[:, None]) / times[:, -1:, None] + np.eye(size)
        weights = 1 / gaps.prod(2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        squares = (np.einsum("nk,nk...->n...", weights, self.states[windows]) ** 2).mean(-1)
        # A quantile, so that a few sharp turns do not count as noise. It is near the mean of χ².
        return np.sqrt(np.quantile(squares, 0.65, axis=0))


def interval(dt: Any, unit: str | None = None) -> tuple[float, str | None]:
    """A positive time, and its unit if it is a quantity."""
    if hasattr(dt, "magnitude"):
        value, unit = measured(dt, "dt", unit)
        dt = value[()]
    if not isinstance(dt, Real) or not 0 < float(dt) < np.inf:
        raise InputError(f"dt must be one positive number, the time between states; got {dt!r}.")
    return float(dt), unit


def clock_readings(
    times: Any, name: str, n_trajectories: int, unit: str | None
) -> tuple[list[np.ndarray], str | None]:
    """A row of times for each trajectory, from one row for each or one for all."""
    times = native(times)
    if not hasattr(times, "__len__") or not getattr(times, "ndim", 1):
        raise InputError(f"{name} must be a list of times, or one such list for each trajectory.")
    rows = list(getattr(times, "values", times)) if len(times) else [times]
    rows = rows if np.ndim(getattr(rows[0], "magnitude", rows[0])) else [times]
    if len(rows) not in (1, n_trajectories):
        raise InputError(f"{name} has {len(rows)} rows for {n_trajectories} trajectories.")
    clocks = []
    for i, row in enumerate(rows):
        if getattr(getattr(row, "dtype", None), "kind", "") in ("m", "M"):
            stamps = np.asarray(row, f"{row.dtype.kind}8[ns]")
            row = (stamps - np.zeros((), stamps.dtype)) / np.timedelta64(1, "s")
            row, unit = in_units(row, ["s"], [unit or "s"], [name]), "s" if unit is None else unit
        row, unit = measured(row, name, unit)
        clocks.append(finite(row, f"{name}[{i}]"))
        if row.ndim != 1:
            raise InputError(f"{name}[{i}] must be a list of times; got the shape {row.shape}.")
    return clocks * (n_trajectories // len(rows)), unit


def _runs(values: Any, name: str, unit: str | None) -> tuple[list[np.ndarray], str | None]:
    """Each trajectory as ``(steps, bodies, dim)``."""
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        runs = []
        for run in values:
            array, unit = measured(run, name, unit)
            runs.append(array)
    else:
        array, unit = measured(values, name, unit)
        runs = list(np.atleast_1d(array))
    for i, run in enumerate(runs or [np.zeros(0)]):
        if run.ndim != 3 or not run.size or run.shape[1:] != runs[0].shape[1:]:
            raise InputError(
                f"{name} must have the shape (n, steps, bodies, dim), or be a list of trajectories "
                f"of the shape (steps, bodies, dim) with the same bodies. {name}[{i}] has the "
                f"shape {run.shape}. Write [{name}] for a single trajectory, or "
                f"[{name}[:, None]] if it has one body and the shape (steps, dim)."
            )
        if np.isinf(run).any():
            place = [i, *np.argwhere(np.isinf(run))[0].tolist()]
            raise InputError(f"{name}{place} is infinite. Mark a missing value with NaN.")
    return runs, unit


def _check_clock(i: int, clock: np.ndarray, n_frames: int) -> None:
    if len(clock) != n_frames:
        raise InputError(f"Trajectory {i} has {n_frames} frames, but {len(clock)} times.")
    if len(stuck := np.flatnonzero(np.diff(clock) <= 0)):
        k = stuck[0]
        raise InputError(
            f"The times of trajectory {i} must rise, but frame {k + 1} is at {clock[k + 1]:.12g}, "
            f"after {clock[k]:.12g}. Sort the frames, drop repeats, or split the trajectory there."
        )
