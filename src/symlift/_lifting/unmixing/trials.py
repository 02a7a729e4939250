"""Screening starts by short refinements, mending the best, and refining it in full."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.moments.whitening import Cloud
from symlift._lifting.unmixing.entropy import (
    is_sharper,
    negate_strongest,
    rephase,
    resolve,
    sharpest_sign,
)
from symlift._lifting.unmixing.ordering import Ordered, as_given, with_polarity
from symlift._lifting.unmixing.refinement import Refined, refine
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.reflections import undo_reflections

HOPEFUL = 0.25  # misfit of a refined start below which it may yet be mended
_CLEAN = 1.15  # departure from shift invariance, over sampling noise, of a lift with no flaw
_TOLERANCE = 0.01  # turn of a row, in radians a step, at which a refinement has converged
_MOST_SCREENED = 3
_MOST_MENDS = 4


@dataclass(frozen=True)
class Problem:
    """What the solver is asked. ``mixings`` lists the allowed kinds, the simplest first."""

    cloud: Cloud
    shape: Shape | None
    mixings: tuple[str, ...]
    max_iter: int
    rng: np.random.Generator
    verbose: bool = False


@dataclass(frozen=True)
class Proposal:
    """An unmixing matrix in lattice order. ``trouble`` says why its refinement did not converge.

    A ``pinned`` matrix is fixed by the signal's values alone, and owes nothing to shift invariance.
    A ``clean`` one leaves no more than sampling noise in the rows that screened it.
    """

    ordered: Ordered
    mixing: str = "orthogonal"
    n_iter: int = 1
    trouble: str = ""
    pinned: bool = False
    clean: bool = False

    @property
    def unmixing(self) -> np.ndarray:
        return self.ordered.rows

    @property
    def lattice(self) -> Lattice:
        return self.ordered.lattice


@dataclass(frozen=True)
class Trial:
    """A start, and where a short refinement on a few samples took it."""

    start: Ordered
    mixing: str
    refined: Refined
    clean: bool

    @property
    def cost(self) -> float:
        """The misfit, with a price on the freedom of a linear mixing."""
        return self.refined.misfit * (2 if self.mixing == "linear" else 1)

    @property
    def end(self) -> Ordered:
        return replace(self.start, rows=self.refined.rotation)


def screened(problem: Problem, starts: Iterable[Ordered]) -> Iterator[Trial]:
    """The best starts under the simplest mixing, and under a linear one where that may help."""
    starts = [_with_signs(problem.cloud, start) for start in starts]
    ranked = [screen(problem, start, problem.mixings[0], steps=0) for start in starts]
    ranked.sort(key=lambda trial: trial.cost)
    best: Trial | None = None
    for first in ranked[:_MOST_SCREENED]:
        trial = screen(problem, first.start, first.mixing)
        yield trial
        if best is None and len(problem.mixings) > 1:
            # A distortion can hide the best start, so all are ranked afresh under a linear mixing.
            loose = sorted((screen(problem, each, "linear", 0) for each in starts), key=_cost)
        best = min(trial, best or trial, key=_cost)
        if len(problem.mixings) > 1 and loose[0].refined.misfit < 2 * HOPEFUL:
            yield from _loosened(problem, loose.pop(0).start, best)


def _cost(trial: Trial) -> float:
    return trial.cost


def _loosened(problem: Problem, start: Ordered, rival: Trial) -> Iterator[Trial]:
    """A trial under a linear mixing, and before it a rotation close by if that does as well."""
    loose = screen(problem, start, "linear")
    if loose.clean:
        # A linear mixing has more freedom to fit noise, so a rotation need only come close.
        nearest = replace(start, rows=polar(loose.refined.unmixing))
        rigid = min(rival, screen(problem, nearest, rival.mixing), key=lambda t: t.cost)
        yield replace(rigid, clean=rigid.cost < 0.8 * loose.cost)
    yield loose


def mended(problem: Problem, trial: Trial) -> Iterator[Trial]:
    """Better and better trials, by moves that no small step of the refinement can make."""
    for _ in range(_MOST_MENDS):
        before = trial
        cloud, turn = _undistorted(problem.cloud, trial)
        for rotation in _moves(cloud, trial.end.rows @ turn.T, trial.start.lattice, problem.rng):
            rows = with_polarity(cloud, rotation, trial.start.lattice) @ turn
            moved = screen(problem, replace(trial.start, rows=rows), trial.mixing)
            if moved.cost < trial.cost:
                trial = moved
                yield trial
            if trial.cost < 0.87 * before.cost:
                break
        else:
            return


def rephased(problem: Problem, start: Ordered) -> Ordered:
    """Ordered filters on a line, without the phase that they all share."""
    cloud, turn = _undistorted(problem.cloud, screen(problem, start, problem.mixings[-1], 0))
    return replace(start, rows=rephase(cloud, start.rows @ turn.T) @ turn)


def _undistorted(cloud: Cloud, trial: Trial) -> tuple[Cloud, np.ndarray]:
    """The samples on the principal axes of the trial's signal, and the rotation that led there.

    In them the trial's mixing is a rotation, even if it was linear.
    """
    if trial.mixing != "linear":
        return cloud, np.eye(cloud.size)
    _, deviations, turn = np.linalg.svd(cloud.on_whitened(trial.refined.unmixing))
    training = cloud.training[:60_000] @ turn.T.astype(np.float32)
    variances = deviations**2 / np.mean(deviations**2)
    return replace(cloud, training=training, variances=variances), turn


def screen(problem: Problem, start: Ordered, mixing: str, steps: int = 10) -> Trial:
    """Refine a start briefly, and then try the other sign of its strongest wave.

    No refinement can change that sign. Where the moments hardly tell, the entropy decides.
    """

    def run(rotation: np.ndarray, steps: int) -> Refined:
        d = problem.cloud.size
        few = max(10_000, min(500 * d, 30_000), 200 * d)
        return _refine(problem, replace(start, rows=rotation), mixing, few, steps, _TOLERANCE, True)

    refined = run(start.rows, steps)
    if steps and refined.misfit < 2 * HOPEFUL:
        flipped = run(negate_strongest(refined.rotation), 0)
        ratio = flipped.misfit / refined.misfit
        sharper = ratio < 1.25 and is_sharper(problem.cloud, flipped.rotation, refined.rotation)
        if ratio < 0.8 or sharper:
            refined = run(flipped.rotation, steps)
    return Trial(start, mixing, refined, refined.excess < _CLEAN and refined.misfit < HOPEFUL)


def finish(problem: Problem, trial: Trial) -> Proposal:
    """Refine a trial on all samples."""
    clean, n_iter = trial.clean, trial.refined.n_iter
    trial = _settled(problem, trial)
    if trial.mixing == "linear":
        # Without the covariance, a short screen cannot tell a wrong phase. All samples can.
        cloud, turn = _undistorted(problem.cloud, trial)
        rows = resolve(cloud, trial.end.rows @ turn.T, problem.rng) @ turn
        other = screen(problem, replace(trial.start, rows=rows), "linear", steps=0)
        if other.refined.misfit < HOPEFUL:
            trial = min(trial, _settled(problem, other), key=_cost)
    refined = trial.refined
    trouble = (
        f"After {refined.n_iter} steps (max_iter={problem.max_iter}) the refinement was still "
        f"turning by {refined.last_turn:.3f} rad a step, against a tolerance of "
        f"{_TOLERANCE}. Try a higher max_iter, more samples, or another random_state."
    ) * (refined.last_turn >= _TOLERANCE)
    ordered = replace(trial.start, rows=refined.unmixing)
    return Proposal(ordered, trial.mixing, n_iter + refined.n_iter, trouble, clean=clean)


def _settled(problem: Problem, trial: Trial) -> Trial:
    """Let the slow turns settle under a firm covariance, then weigh all samples evenly."""
    everything = len(problem.cloud.training)
    stages = [
        (max(100_000, everything // 4), _TOLERANCE / 4, True),
        (everything, _TOLERANCE, False),
    ]
    if trial.mixing == "linear":
        stages = [(everything, _TOLERANCE / 2, False)]
    for n_samples, tolerance, firm in stages:
        refined = _refine(
            problem, trial.end, trial.mixing, n_samples, problem.max_iter, tolerance, firm
        )
        trial = replace(trial, refined=refined)
    return trial


def refine_proposal(problem: Problem, proposal: Proposal) -> Proposal:
    """Refine a proposal from elsewhere, under its own kind of mixing."""
    rotation = polar(problem.cloud.on_whitened(proposal.unmixing))
    start = replace(proposal.ordered, rows=rotation)
    return finish(problem, screen(problem, start, proposal.mixing))


def _moves(
    cloud: Cloud, rotation: np.ndarray, lattice: Lattice, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Undo local reflections, lower the entropy, match the waves afresh, or undo a delay."""
    mirrored = undo_reflections(cloud, rotation, lattice)
    if not np.array_equal(mirrored, rotation):
        yield mirrored
    yield resolve(cloud, rotation, rng)
    if any(lattice.periodic):
        return
    matched = match_waves(rotation, lattice.coordinates, lattice, rotation)
    yield resolve(cloud, sharpest_sign(cloud, matched), rng)
    if lattice.ndim == 1:
        yield from (np.roll(rotation, step, axis=0) for step in (1, -1))


def _with_signs(cloud: Cloud, start: Ordered) -> Ordered:
    """Settle the signs that shift invariance of the covariance leaves free."""
    rotation = sharpest_sign(cloud, with_polarity(cloud, start.rows, start.lattice))
    if any(start.lattice.periodic) or start.runner_up:
        return replace(start, rows=rotation)
    return as_given(cloud, rotation, start.lattice.shape)


def _refine(
    problem: Problem,
    start: Ordered,
    mixing: str,
    n_samples: int,
    steps: int,
    tolerance: float,
    firm: bool,
) -> Refined:
    return refine(
        problem.cloud,
        start.rows,
        start.lattice,
        n_samples=n_samples,
        max_iter=min(steps, problem.max_iter),
        tolerance=tolerance,
        linear=mixing == "linear",
        firm=firm,
        verbose=problem.verbose,
    )
