"""Wiring that changes during a recording, found by comparing the recording with itself.

A signal may change its nature at any time. Only rewiring makes one stretch look like the rest with
some channels exchanged, so the rest of the recording serves as the model of that stretch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from symlift._arrays.moments.spectra import Reader, Spectra, coherence, evened
from symlift._arrays.wiring.evidence import (
    Agreement,
    Calibrated,
    Weighing,
    channel_fits,
    sharpened,
)
from symlift._arrays.wiring.faults import Move, Wiring, shortlist
from symlift._arrays.wiring.field import canonical_weights
from symlift._arrays.wiring.search import LEAD, LEVEL, Explanation, Repair, explain
from symlift._core.data.streaming import Span

_MOST_WINDOWS = 32  # so a fault must last about a sixteenth of the recording
_MOST_ENTRIES = 2**24  # of all the windows' matrices together
_LEAST_WINDOWS = 2  # on each side of a change
_RIDGE = 0.1  # a window has few rows, and so needs more than the whole recording does
_STEADY = 6.0  # standard errors across windows; the best of all runs and swaps reaches 5 by chance
_ROUNDS = 4  # of the search for a change's row, each of which narrows it eightfold
_PROBES = 64  # stretches of rows read in each round


@dataclass(frozen=True)
class Rewiring:
    """In the ``frames``, the columns are those of the other frames rearranged by a ``wiring``.

    ``side`` is the log odds that the fault lies in these frames, and not in the others. An
    explanation without findings is only a hint of a change.
    """

    frames: np.ndarray
    explanation: Explanation
    side: float

    @property
    def wiring(self) -> Wiring:
        return self.explanation.best


class Segments:
    """The correlations in consecutive groups of frames, with the ``octaves`` weighed."""

    def __init__(
        self, spectra: Spectra, octaves: np.ndarray, live: np.ndarray, signed: bool = True
    ) -> None:
        self._part = np.real if signed else np.abs
        n_frames, _, d = spectra.coefficients.shape
        count = min(_MOST_WINDOWS, n_frames, max(_MOST_ENTRIES // d**2, 8))
        self.live, self.of_frame = live, np.arange(n_frames) * count // n_frames
        edges = np.searchsorted(self.of_frame, np.arange(count + 1))
        self.rows = np.c_[
            spectra.starts[edges[:-1]], spectra.starts[edges[1:] - 1] + spectra.length
        ]
        used = [
            (band, weight) for band, weight in zip(spectra.bands, octaves, strict=True) if weight
        ]
        bands = [evened(spectra.band(band) * live).reshape(n_frames, -1, d) for band, _ in used]
        # A fast octave holds more values, and so counts for more in a short window.
        counts = np.array([band.shape[1] for band in bands])
        weights = np.repeat(np.sqrt([weight for _, weight in used] / counts**0.5), counts)
        sums = np.empty((count, d, d), np.complex64)
        for k, (first, stop) in enumerate(pairwise(edges)):
            values = np.concatenate([band[first:stop] for band in bands], axis=1).reshape(-1, d)
            values = evened(values) * np.tile(weights.astype(np.float32), stop - first)[:, None]
            sums[k] = values.T @ values.conj()
        sizes = np.sqrt(np.einsum("kii->ki", sums).real) + 1e-12
        self.correlations = sums / sizes[:, :, None] / sizes[:, None]
        self.similarities = np.array(
            [sharpened(each, live, _RIDGE) for each in self._part(self.correlations)]
        )

    def fits(self, due: np.ndarray) -> np.ndarray:
        """How well each channel fits the similarities that are ``due``, in each window."""
        return np.array([channel_fits(each, due, self.live) for each in self.similarities])

    def views(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sharpened and the plain correlations of some windows."""
        plain = self._part(self.correlations[windows].mean(axis=0))
        return sharpened(plain, self.live), plain - np.diag(plain.diagonal())

    def suspects(self, due: np.ndarray | None) -> Iterator[np.ndarray]:
        """The runs of windows in which a few channels, or all, differ most from the other windows.

        They may differ in all their similarities or, which noise hides less, in their fit to what
        is ``due``. This is the CUSUM statistic for an epidemic change (Levin and Kline, "The cusum
        test of homogeneity with an application in spontaneous abortion epidemiology", 1985).
        """
        runs, chosen = _runs(len(self.rows)), []
        series = [self.similarities[:, self.live]]
        if due is not None:
            fits = self.fits(due)[:, self.live, None]
            series.append(fits - np.median(fits, axis=1, keepdims=True))
        for each in series:
            rows = (each - each.mean(axis=0)).transpose(1, 0, 2)
            noise = np.median(np.sum(np.diff(rows, axis=1) ** 2, axis=2), axis=1)
            cusum = np.sum((runs @ (rows @ rows.transpose(0, 2, 1))) * runs, axis=2) / _sizes(runs)
            cusum /= noise[:, None] + np.median(noise) + 1e-12
            ranked = np.sort(cusum - np.median(cusum, axis=0), axis=0)
            chosen += [ranked[-2].argmax(), ranked[-1].argmax(), cusum.mean(axis=0).argmax()]
        return (runs[k] for k in dict.fromkeys(chosen))

    def votes(self, usual: np.ndarray, change: Wiring) -> np.ndarray:
        """How far each window has gone from the ``usual`` similarities towards the changed ones."""
        moved = change.changed
        step = change.pairs(usual)[moved] - usual[moved]
        return np.tensordot(self.similarities[:, moved], step, 2)

    def best_run(self, usual: np.ndarray, change: Wiring) -> np.ndarray:
        """The run of windows that best shows a change from the ``usual`` similarities."""
        votes = self.votes(usual, change)
        runs = _runs(len(votes))
        return runs[np.argmax(runs @ (votes - votes.mean()) / np.sqrt(_sizes(runs)))]


def find_change(
    windows: Segments, expected: np.ndarray | None = None, steady: Wiring | None = None
) -> Rewiring | None:
    """The clearest change of wiring, if there is one.

    A map gives the similarities ``expected`` between true channels, and most of the recording has
    the ``steady`` wiring on it. The faulty side of a change is the one that fits the map worse or,
    with no map, the shorter.
    """
    count, d = len(windows.rows), len(windows.live)
    if count < 3 * _LEAST_WINDOWS:
        return None
    due = None if expected is None else (steady or Wiring.identity(d)).pairs(expected)
    level = LEVEL + np.log(count)  # runs of windows are many, and few of them independent
    tried = []
    for run in windows.suspects(due):
        usual, found = _explained(windows, run, due, level)
        if first := found.findings[0] if found.findings else found.runner_up:
            tried.append((first, usual, run, found))
    if not (tried := [each for each in tried if each[0].score > 0]):
        return None
    first, usual, inside, found = max(tried, key=lambda each: each[0].score)
    closer = windows.best_run(usual, first.repair.wiring(d))
    if (again := _explained(windows, closer, due, level)[1]).findings:
        inside, found = closer, again
    if not found.findings:
        hinted = first.score > level - LEVEL and len(first.channels) <= 2
        return Rewiring(inside[windows.of_frame], found, 0) if hinted else None
    here, there = np.inf, -np.inf
    if expected is not None:
        here = _misplaced(windows, inside, found.best, expected)
        there = _misplaced(windows, ~inside, found.best.inverse(), expected)
    # A source that moves can mirror many channels at once. Only rewiring makes the map right on one
    # side, and wrong on the other.
    if len(found.best.changed) > 2 and not min(here, there) < -LEAD < LEAD < max(here, there):
        return None
    side = here - there
    if side < 0:
        inside, found = ~inside, _explained(windows, ~inside, expected, LEVEL)[1]
    return Rewiring(inside[windows.of_frame], found, abs(side)) if found.findings else None


def undone(spectra: Spectra, change: Rewiring) -> Spectra:
    """The spectra as they would be without the change. Frames that may straddle it are blank."""
    coefficients, back = spectra.coefficients.copy(), change.wiring.inverse()
    factors = (back.signs * spectra.scale[back.order] / spectra.scale).astype(np.float32)
    for frame in np.flatnonzero(change.frames):
        coefficients[frame] = coefficients[frame][:, back.order] * factors
    for edge in np.flatnonzero(np.diff(change.frames)):
        coefficients[edge : edge + 2, 1:] = 0
    return replace(spectra, coefficients=coefficients)


def rows_of(change: Rewiring, spectra: Spectra, reader: Reader, windows: Segments) -> list[Span]:
    """The stretches of rows in which the change holds."""
    n, middles = reader.X.shape[0], spectra.starts + spectra.length // 2
    edges = np.flatnonzero(np.diff(change.frames)) + 1
    guesses = [0, *((middles[edges - 1] + middles[edges]) // 2).tolist(), n]
    moved, links = change.wiring.changed, np.abs(windows.similarities.mean(axis=0))
    columns = np.unique(np.r_[moved, np.argsort(-links[moved], axis=1)[:, :4].ravel()])
    local = Wiring(
        np.searchsorted(columns, change.wiring.order[columns]), change.wiring.signs[columns]
    )
    bounds, reach = [0], max(3 * n // len(windows.rows), 8)
    for k, edge in enumerate(edges, 1):
        before = max((guesses[k - 1] + guesses[k]) // 2, guesses[k] - reach)
        after = min((guesses[k] + guesses[k + 1]) // 2, guesses[k] + reach)
        step = local if change.frames[edge] else local.inverse()
        bounds.append(_change_row(reader, columns, step, before, guesses[k], after))
    return list(pairwise([*bounds, n]))[0 if change.frames[0] else 1 :: 2]


def _runs(count: int) -> np.ndarray:
    """As masks: each run of up to half of the windows, and the rest about each longer run."""
    starts, stops = np.triu_indices(count + 1, _LEAST_WINDOWS)
    runs = (starts[:, None] <= np.arange(count)) & (np.arange(count) < stops[:, None])
    runs = runs[stops - starts <= count - _LEAST_WINDOWS]
    return np.unique(np.where(runs.mean(axis=1, keepdims=True) > 0.5, ~runs, runs), axis=0)


def _sizes(runs: np.ndarray) -> np.ndarray:
    return runs.sum(axis=1) * (~runs).sum(axis=1)


def _explained(
    windows: Segments, inside: np.ndarray, due: np.ndarray | None, level: float
) -> tuple[np.ndarray, Explanation]:
    """The similarities that are usual outside some windows, and how those differ from them."""
    live, d = windows.live, len(windows.live)
    # Frames overlap, so the windows next to a change belong to neither side.
    edge = np.convolve(np.diff(inside), [1, 1]) > 0
    sides = [side & ~edge if (side & ~edge).sum() > 2 else side for side in (inside, ~inside)]
    (seen, plainly_seen), (usual, plainly_usual) = map(windows.views, sides)
    if due is not None:  # the map has no sampling noise, and so helps a short recording most
        models = np.array([usual, due * np.outer(live, live)])
        weights = canonical_weights(seen.reshape(1, -1), models.reshape(2, -1))[1]
        usual = np.tensordot(weights, models, 1)

    def weigh(wiring: Wiring) -> Weighing:
        kernel = Agreement.under(wiring, seen, usual, live)
        plain = Agreement.under(wiring, plainly_seen, plainly_usual, live)
        return Weighing(kernel, plain, np.ones(1))

    def propose(evidence: Weighing, wiring: Wiring) -> list[Repair]:
        observed, expected = evidence.kernel.observed, wiring.pairs(evidence.kernel.expected)
        worst = np.where(live, np.sum(observed * expected, axis=1), np.inf).argmin()
        moves = shortlist(observed, expected, 4)
        moves = [move for move in moves if live[move.wiring(d).changed].any()]
        return [*moves, Move("inverted", int(worst))]

    def lasting(wiring: Wiring, change: Wiring) -> bool:
        """A channel that is drowned by noise goes only halfway to a change, and chance is brief."""
        if silent[change.changed].mean() >= 0.5:
            return False
        z, mu = model.evidence.kernel.projections(wiring, [change])[:, 0]
        votes = [windows.votes(wiring.pairs(usual), change)[side] for side in sides]
        error = np.sqrt(sum(np.var(each) / max(len(each) - 1, 1) for each in votes))
        return bool(z > mu / 2 and votes[0].mean() - votes[1].mean() > _STEADY * error)

    heard = np.einsum("kii->ki", windows.correlations).real
    silent = np.minimum(*(heard[side].mean(axis=0) for side in sides)) < 0.5
    model = Calibrated(weigh, propose, Wiring.identity(d))
    return usual, explain(_Vetted(model, lasting), d, level)


@dataclass(frozen=True)
class _Vetted:
    """A ``WiringModel`` that proposes only those repairs of another that pass a ``test``."""

    model: Calibrated
    test: Callable[[Wiring, Wiring], bool]

    def proposals(self, wiring: Wiring) -> list[Repair]:
        d, repairs = len(wiring.order), self.model.proposals(wiring)
        changes = [repair.wiring(d) for repair in repairs]
        tried = zip(repairs, changes, self.gains(wiring, changes), strict=True)
        return [repair for repair, change, gain in tried if gain > 0 and self.test(wiring, change)]

    def gains(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        return self.model.gains(wiring, changes)


def _misplaced(windows: Segments, side: np.ndarray, change: Wiring, expected: np.ndarray) -> float:
    """The log likelihood ratio, on the map, for ``change`` in the windows of one side."""
    given, seen = Wiring.identity(len(expected)), windows.views(side)[0]
    views = (Agreement.under(each, seen, expected, windows.live) for each in (given, change))
    z, mu = max(views, key=lambda view: view.explains).projections(given, [change])[:, 0]
    return float(2 * z * mu)


def _change_row(
    reader: Reader, columns: np.ndarray, change: Wiring, start: int, guess: int, stop: int
) -> int:
    """The first row in which ``change`` holds among some columns, by maximum likelihood."""

    def steps(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        length = int(np.clip(stop - start, 2, 2 * _PROBES))
        count = int(np.clip(-(-(stop - start) // (length - 1)), 1, _PROBES))
        firsts = np.linspace(start, stop - length, count).astype(int)
        read = reader.read([(first, first + length) for first in firsts.tolist()])
        values = np.concatenate([np.diff(rows[:, columns], axis=0) for rows in read])
        rows, kept = np.unique(firsts[:, None] + np.arange(1, length), return_index=True)
        return rows, values[kept]

    def surprise(values: np.ndarray, shape: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Of each row's direction alone, so that no burst or artefact can sway it."""
        values = values / size
        distances = np.sum(values * np.linalg.solve(shape, values.T).T, axis=1)
        return np.where(distances > 0, np.log(distances + 1e-300) + 2 * np.log(size).mean(), 0)

    for _ in range(_ROUNDS):
        sides = [steps(start, guess)[1], steps(guess, stop)[1]]
        sizes = [np.mean(np.abs(side), axis=0) + 1e-12 for side in sides]
        first, second = (
            coherence(side / size).real for side, size in zip(sides, sizes, strict=True)
        )
        before = first + change.inverse().pairs(second) + _RIDGE / 4 * np.eye(len(columns))
        rows, values = steps(start, stop)
        votes = surprise(values, before, sizes[0]) - surprise(
            values, change.pairs(before), sizes[1]
        )
        guess = int(np.clip(rows[np.argmin(np.cumsum(votes))] + 1, start + 2, stop - 2))
        if stop - start > 2 * _PROBES**2:  # not every row was read, so close in
            reach = (stop - start) // 16
            start, stop = max(start, guess - reach), min(stop, guess + reach)
    # The step across the change belongs to neither side. It is large, and huge if offsets differ.
    rows, values = steps(max(start, guess - _PROBES // 2), min(stop, guess + _PROBES // 2))
    jumps = np.abs(values / np.minimum(*sizes))[:, change.changed].mean(axis=1)
    near = (rows == guess) | (rows == guess - 1) | (jumps > 8 * np.median(jumps))
    return int(rows[np.argmax(jumps * near)])
