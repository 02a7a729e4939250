"""Moves that no small step of the refinement can make, and the last refinement of a trial."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symlift._core.linalg import polar
from symlift._lifting.unmixing.starts.entropy import resolve, sharpest_alternation, sharpest_sign
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.ordering import with_polarity
from symlift._lifting.unmixing.starts.reflections import undo_reflections
from symlift._lifting.unmixing.starts.topography import energy_correlation
from symlift._lifting.unmixing.trials import (
    CLEAN,
    HOPEFUL,
    TOLERANCE,
    Problem,
    Proposal,
    Trial,
    cost,
    screen,
    settled,
)
from symlift._lifting.whitening.samples import WhitenedSamples

_MOST_MENDS = 4  # each gains an eighth at least, so these halve the misfit


def mended(problem: Problem, trial: Trial) -> Iterator[Trial]:
    """Better and better trials, for as long as some move is a clear advance."""
    for _ in range(_MOST_MENDS):
        before = cost(trial)
        for rotation in _moves(problem, trial):
            rows = with_polarity(problem.whitened, rotation, trial.start.lattice)
            moved = screen(problem, replace(trial.start, rows=rows), trial.mixing)
            if cost(moved) < cost(trial):
                trial = moved
                yield trial
            if cost(trial) < 0.87 * before:
                break
        else:
            return


def finish(problem: Problem, trial: Trial) -> Proposal:
    """Refine a trial on all samples."""
    clean, n_iter = trial.clean, trial.refined.n_iter
    trial = settled(problem, _with_fastest_wave(problem.whitened, trial))
    if trial.mixing == "linear":
        trial = _rephased(problem, trial)
    refined = trial.refined
    trouble = (
        f"After {refined.n_iter} steps (max_iter={problem.max_iter}) the refinement was still "
        f"turning by {refined.last_turn:.3f} rad a step, against a tolerance of "
        f"{TOLERANCE}. Try a higher max_iter, more samples, or another random_state."
    ) * (refined.last_turn >= TOLERANCE)
    ordered, clean = replace(trial.start, rows=refined.unmixing), clean and refined.excess < CLEAN
    return Proposal(ordered, trial.mixing, n_iter + refined.n_iter, trouble, clean=clean)


def refine_proposal(problem: Problem, proposal: Proposal) -> Proposal:
    """Refine a proposal from elsewhere, under its own kind of mixing."""
    rotation = polar(problem.whitened.on_whitened(proposal.unmixing))
    start = replace(proposal.ordered, rows=rotation)
    return finish(problem, screen(problem, start, proposal.mixing))


def _rephased(problem: Problem, trial: Trial) -> Trial:
    """Lower the entropy and settle, in turn.

    Without the covariance's help, a short screen cannot tell a wrong phase. All samples can.
    """

    def improved(best: Trial, starts: list[np.ndarray]) -> Trial:
        other = min((_resolved(problem, best, rows) for rows in starts), key=cost)
        hopeful = other.refined.misfit <= HOPEFUL
        return min(best, settled(problem, other), key=cost) if hopeful else best

    for _ in range(2 * _MOST_MENDS):
        before, trial = cost(trial), improved(trial, [trial.end.rows])
        stuck = cost(trial) > 0.95 * before
        if stuck and trial.refined.excess > CLEAN and trial.start.lattice.periodic == (False,):
            trial = improved(trial, _unslipped(problem.whitened, trial))
        if cost(trial) > 0.95 * before or trial.refined.excess < CLEAN / 2:
            break
    return trial


def _unslipped(whitened: WhitenedSamples, trial: Trial) -> list[np.ndarray]:
    """Move a row along a line, to a distant place with which its magnitude is correlated.

    A smooth signal can lose a site in one place and gain it in another, and the stretch between
    them is then delayed by one site. Which end holds the stray row is not known.
    """
    rows = trial.end.rows
    together = energy_correlation(whitened, rows)
    stray = np.triu(together - trial.start.lattice.average(together), 3)
    ends = divmod(int(stray.argmax()), len(rows))
    return [np.insert(np.delete(rows, i, 0), j, rows[i], 0) for i, j in (ends, ends[::-1])]


def _with_fastest_wave(whitened: WhitenedSamples, trial: Trial) -> Trial:
    """Negate the wave that alternates from site to site, if that lowers the entropy.

    Like the mean over all sites, that wave is shift invariant with either sign.
    """
    wave = 1 - 2 * (trial.start.lattice.coordinates.sum(axis=1) % 2)
    rotation = sharpest_alternation(whitened, trial.end.rows, wave)
    return replace(trial, refined=replace(trial.refined, rotation=rotation))


def _moves(problem: Problem, trial: Trial) -> Iterator[np.ndarray]:
    """Undo local reflections, lower the entropy, match the waves afresh, or undo a delay."""
    whitened, rotation, lattice = problem.whitened, trial.end.rows, trial.start.lattice

    def resolved(start: np.ndarray) -> np.ndarray:
        found = _resolved(problem, trial, start).refined
        return found.rotation if trial.mixing == "linear" else polar(found.unmixing)

    mirrored = undo_reflections(whitened, rotation, lattice)
    if not np.array_equal(mirrored, rotation):
        yield mirrored
    yield resolved(rotation)
    if any(lattice.periodic):
        return
    matched = match_waves(rotation, lattice.coordinates, lattice, rotation)
    yield resolved(sharpest_sign(whitened, matched))
    if lattice.ndim == 1:
        yield from (np.roll(rotation, step, axis=0) for step in (1, -1))


def _resolved(problem: Problem, trial: Trial, rotation: np.ndarray) -> Trial:
    """A lift near ``rotation`` whose sites have little entropy, as an unrefined linear trial.

    No descent changes the determinant, and the wrong one leaves a reflection somewhere. Nor can
    the entropy see a delay by a whole site. So each of these changes gets a descent of its own.
    """

    def weighed(rows: np.ndarray) -> Trial:
        return screen(problem, replace(trial.start, rows=rows), "linear", steps=0)

    whitened, colour, turn = _recoloured(problem.whitened, weighed(rotation))
    first = resolve(whitened, colour, rotation @ turn.T, problem.rng)
    starts = [first]
    if trial.start.lattice.periodic == (False,):
        starts += [np.roll(first, step, axis=0) for step in (1, -1)]
    weakest = np.where(np.arange(whitened.size) < whitened.size - 1, 1, -1)
    others = [*starts[1:], *(start * weakest for start in starts)]
    found = [first, *(resolve(whitened, colour, start, problem.rng) for start in others)]
    return min((weighed(rows @ turn) for rows in found), key=cost)


def _recoloured(
    whitened: WhitenedSamples, trial: Trial
) -> tuple[WhitenedSamples, np.ndarray, np.ndarray]:
    """The samples on the principal axes of a linear trial's signal.

    The square root of that signal's covariance comes with them, and the rotation onto those axes.
    """
    waves, deviations, turn = np.linalg.svd(whitened.on_whitened(trial.refined.unmixing))
    training = whitened.training[:60_000] @ turn.T.astype(np.float32)
    variances = deviations**2 / np.mean(deviations**2)
    colour = waves * np.sqrt(variances) @ waves.T
    return replace(whitened, training=training, variances=variances), colour, turn
