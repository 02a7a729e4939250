"""Screening starts by short refinements on a few samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.unmixing.refinement import Refined, Refinement
from symlift._lifting.unmixing.starts.entropy import is_sharper, negate_strongest, sharpest_sign
from symlift._lifting.unmixing.starts.ordering import Ordered, as_given, with_polarity
from symlift._lifting.whitening.samples import WhitenedSamples

HOPEFUL = 0.25  # misfit of a refined start below which it may yet be mended
CLEAN = 1.15  # departure from shift invariance, over sampling noise, of a lift with no flaw
TOLERANCE = 0.01  # turn of a row, in radians a step, at which a refinement has converged
_MOST_SCREENED = 3  # starts that are refined: the least misfit may belong to a wrong phase


@dataclass(frozen=True)
class Problem:
    """What the solver is asked. ``mixings`` lists the allowed kinds, the simplest first."""

    whitened: WhitenedSamples
    shape: Shape | None
    mixings: tuple[str, ...]
    max_iter: int
    rng: np.random.Generator
    verbose: bool = False


@dataclass(frozen=True)
class Proposal:
    """An unmixing matrix in lattice order. ``trouble`` says why its refinement did not converge.

    A ``pinned`` matrix is fixed by the signal's values alone, and owes nothing to shift invariance.
    A ``clean`` one leaves no more than sampling noise in the training rows.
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
    def end(self) -> Ordered:
        return replace(self.start, rows=self.refined.rotation)


def screened(problem: Problem, starts: Iterable[Ordered], worst: float = np.inf) -> Iterator[Trial]:
    """The best starts under the simplest mixing, and then under a linear one if that may help.

    Under the simplest mixing, a start whose misfit is above ``worst`` is left unrefined.
    """
    starts = [_with_signs(problem.whitened, start) for start in starts]
    rigid: list[Trial] = []
    for first in _ranked(problem, starts, problem.mixings[0]):
        hopeless = first.refined.misfit > worst
        rigid.append(first if hopeless else screen(problem, first.start, first.mixing))
        yield rigid[-1]
    if len(problem.mixings) == 1:
        return
    # A distortion can hide the best start, so they are ranked afresh.
    for first in _ranked(problem, starts, "linear"):
        if first.refined.misfit > 2 * HOPEFUL:
            return
        loose = screen(problem, first.start, "linear")
        if loose.clean:
            # A linear mixing has more freedom to fit noise, so a rotation need only come close.
            nearest = replace(first.start, rows=polar(loose.refined.unmixing))
            rival = min(*rigid, screen(problem, nearest, problem.mixings[0]), key=cost)
            yield replace(rival, clean=cost(rival) < 0.8 * cost(loose))
        yield loose


def cost(trial: Trial) -> float:
    """The misfit, with a price on the freedom of a linear mixing."""
    return trial.refined.misfit * (2 if trial.mixing == "linear" else 1)


def screen(problem: Problem, start: Ordered, mixing: str, steps: int = 10) -> Trial:
    """Refine a start briefly, and then try the other sign of its strongest wave.

    No refinement can change that sign. Where the moments hardly tell, the entropy decides.
    """
    d = problem.whitened.size
    few = max(10_000, min(500 * d, 30_000), 200 * d)
    refinement = Refinement(problem.whitened, start.lattice, few, mixing == "linear")

    def run(rotation: np.ndarray, steps: int) -> Refined:
        steps = min(steps, problem.max_iter)
        return refinement.run(rotation, steps, TOLERANCE, True, problem.verbose)

    refined = run(start.rows, steps)
    if steps and refined.misfit < 2 * HOPEFUL:
        flipped = run(negate_strongest(refined.rotation), 0)
        ratio = flipped.misfit / refined.misfit
        sharper = ratio < 1.25 and is_sharper(problem.whitened, flipped.rotation, refined.rotation)
        if ratio < 0.8 or sharper:
            refined = run(flipped.rotation, steps)
    return Trial(start, mixing, refined, refined.excess < CLEAN and refined.misfit < HOPEFUL)


def settled(problem: Problem, trial: Trial) -> Trial:
    """Let the slow turns settle under a firm covariance, then weigh all samples evenly."""
    whitened, linear = problem.whitened, trial.mixing == "linear"
    refinement = Refinement(whitened, trial.start.lattice, len(whitened.training), linear)
    stages = [(TOLERANCE / 2, False)] if linear else [(TOLERANCE / 4, True), (TOLERANCE, False)]
    for tolerance, firm in stages:
        refined = refinement.run(trial.end.rows, problem.max_iter, tolerance, firm, problem.verbose)
        trial = replace(trial, refined=refined)
    return trial


def _ranked(problem: Problem, starts: list[Ordered], mixing: str) -> list[Trial]:
    unrefined = (screen(problem, start, mixing, steps=0) for start in starts)
    return sorted(unrefined, key=cost)[:_MOST_SCREENED]


def _with_signs(whitened: WhitenedSamples, start: Ordered) -> Ordered:
    """Settle the signs that shift invariance of the covariance leaves free."""
    rotation = sharpest_sign(whitened, with_polarity(whitened, start.rows, start.lattice))
    if any(start.lattice.periodic) or start.runner_up:
        return replace(start, rows=rotation)
    return as_given(whitened, rotation, start.lattice.shape)
