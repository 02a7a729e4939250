"""Searching for the dimensions of constants that the inputs lack.

By Euler's theorem on homogeneous functions, a law y(x) that is covariant without further constants
has Σⱼ xⱼ ∂y/∂xⱼ [xⱼ] − y [y] = 0 at every point, where [·] is the vector of a dimension's
exponents. With k hidden constants, that *imbalance* lies in the span of their dimensions instead.
So a model that ignores units is fitted, the leading directions of its imbalance are rounded to
small integers, and the evidence of a covariant model for each candidate decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from symlift._errors import InputError
from symlift._progress import progress
from symlift._units import linalg, rounding
from symlift._units.dimension import DIMENSIONLESS, Dimension
from symlift._units.layout import Design, Layout, lay_out
from symlift._units.process import Tuned
from symlift._units.selection import first_fit, refine, screen, settled
from symlift._units.surface import condition

_STEP = 1e-3  # of the finite differences, in the logarithm of a column


@dataclass(frozen=True)
class Problem:
    """Relative training values, and their dimensions modulo those of the constants."""

    dimensions: Sequence[Dimension]
    target_dimension: Dimension
    signed: np.ndarray
    relative: np.ndarray
    target: np.ndarray

    def given(self, constants: Sequence[Dimension]) -> "Problem":
        return replace(
            self,
            dimensions=[linalg.modulo(d, constants) for d in self.dimensions],
            target_dimension=linalg.modulo(self.target_dimension, constants),
        )

    def rows(self, chosen: np.ndarray) -> "Problem":
        return replace(self, relative=self.relative[chosen], target=self.target[chosen])

    def layout(self) -> Layout | None:
        return lay_out(self.dimensions, self.target_dimension, self.signed, self.relative)

    def design(self) -> Design | None:
        layout = self.layout()
        return layout and layout.design(self.relative, self.target)


@dataclass(frozen=True)
class Finding:
    """Hidden dimensions, and how firmly the data point to them. Evidence is in nats."""

    dimensions: Sequence[Dimension] = ()
    gain: float = np.inf  # over the best model with fewer constants, if there is one
    rivals: Sequence[tuple[Sequence[Dimension], float]] = ()  # each with how far it is behind
    frozen: Sequence[linalg.Integers] = ()  # products of columns that did not vary
    tangled: bool = False  # whether columns also vary in step in some less simple way
    adequate: bool = True  # whether it fits about as well as a model that ignores units
    score: float = field(default=-np.inf, compare=False)


def margin(n_rows: int) -> float:
    """The evidence that earns a constant: beyond chance, and a tenth off the scatter."""
    return max(8.0, 0.1 * n_rows)


def search(problem: Problem, count: int | None, verbose: bool = False) -> Finding:
    """The best ``count`` hidden dimensions, or as many as the evidence asks for if it is None."""
    frozen, tangled = _frozen(problem)
    # A product of columns that never varies does all that a constant of its dimension would.
    problem = problem.given([linalg.product(problem.dimensions, row) for row in frozen])
    everything = [*problem.dimensions, problem.target_dimension]
    basis = [everything[i] for i in linalg.independent(everything)]
    if count is not None and count > len(basis):
        raise InputError(
            f"hidden_constants={count}, but these data leave room for at most {len(basis)}: "
            "the known constants, and inputs that never vary, supply the other dimensions. "
            "Ask for fewer, or for 'auto'."
        )
    if not basis:
        return Finding()
    unitless = replace(problem, target_dimension=DIMENSIONLESS).design()
    assert unitless is not None
    usable = unitless.informative & (design.informative if (design := problem.design()) else True)
    problem = problem.rows(usable) if usable.sum() > 2 else problem

    found = Finding()
    if (design := problem.design()) and design.informative.all() and count is None:
        fit, kept = screen(design)
        if kept.all() and settled(fit, design):
            return found

    free_problem = problem.given(basis)
    free_layout = free_problem.layout()
    assert free_layout is not None
    free_design = free_layout.design(problem.relative, problem.target)
    free, kept = screen(free_design)
    problem, free_design = problem.rows(kept), free_design.rows(kept)
    free = refine(free, free_design)
    needed = margin(len(problem.target))
    evidence = -np.inf
    if (design := problem.design()) and design.informative.all():
        fit = refine(first_fit(design), design)
        found, evidence = Finding(score=fit.score), fit.evidence

    coordinates = np.array([linalg.solve(basis, d) for d in everything], float)
    imbalance = _euler_terms(free, free_layout, problem) @ coordinates
    leading = np.linalg.svd(imbalance.T @ imbalance)[2]
    counts = [count] if count else sorted({*range(1, min(len(basis), 3)), len(basis)})
    for k in counts:
        if count is None and free.evidence < evidence + needed:
            break
        ranked = _ranked(problem, basis, leading[:k], verbose)
        if ranked and (count or ranked[0][0] > found.score + needed):
            score, fit, dimensions = ranked[0]
            rivals = [(other, score - behind) for behind, _, other in ranked[1:]]
            adequate = free.score < fit.score + needed
            found = Finding(
                dimensions, score - found.score, rivals, frozen, tangled, adequate, score
            )
            evidence = fit.evidence
    return found


def _ranked(
    problem: Problem, basis: list[Dimension], leading: np.ndarray, verbose: bool
) -> list[tuple[float, Tuned, list[Dimension]]]:
    """Simple dimensions near the ``leading`` directions, with their scores, the best first."""
    candidates = rounding.subspaces(leading, neighbours=2)
    if problem.layout() is None:
        # The target's own dimension always gives a form, so there is always a candidate.
        axes = np.eye(len(basis), dtype=int)[-len(leading) :]
        candidates = list(dict.fromkeys([*candidates, tuple(map(tuple, axes.tolist()))]))
    trials = []
    for rows in progress(candidates, "Trying constants", verbose):
        dimensions = [linalg.product(basis, row) for row in rows]
        design = problem.given(dimensions).design()
        if design and design.informative.all():
            trials.append((first_fit(design), sum(map(rounding.cost, rows)), design, dimensions))
    trials.sort(key=lambda trial: trial[1] - trial[0].score)
    ranked = []
    for place, (fit, price, design, dimensions) in enumerate(trials):
        fit = refine(fit, design) if place < 2 else fit
        ranked.append((fit.score - price, fit, dimensions))
    return sorted(ranked, key=lambda entry: -entry[0])


def _euler_terms(fit: Tuned, layout: Layout, problem: Problem) -> np.ndarray:
    """xⱼ ∂y/∂xⱼ for each column and then −y, in units of each row's uncertainty."""
    design = layout.design(problem.relative, problem.target)
    surface = condition(fit.process, design)

    def at(steps: np.ndarray) -> np.ndarray:
        return surface.predict(layout.design(problem.relative * np.exp(steps)))

    steps = _STEP * np.eye(problem.relative.shape[1])
    terms = np.column_stack([*((at(s) - at(-s)) / (2 * _STEP) for s in steps), -at(0 * steps[0])])
    low, high = surface.band(design, 1)
    terms /= (high - low)[:, None]
    sizes = np.linalg.norm(terms, axis=1)  # no few rows may set the direction
    return terms / np.maximum(sizes, np.quantile(sizes, 0.8) or 1)[:, None]


def _frozen(problem: Problem) -> tuple[list[linalg.Integers], bool]:
    """Simple products of columns that never vary, and whether there are other such products."""
    plain = np.setdiff1d(np.arange(len(problem.dimensions)), problem.signed)
    logs = np.log(problem.relative[:, plain])
    still = rounding.still_directions(logs)
    frozen, tangled = [], False
    for row in rounding.echelon(still) if len(still) else ():
        exponents = np.zeros(len(problem.dimensions), object)
        exponents[plain] = [Fraction(e).limit_denominator(6) for e in row]
        if np.std(logs @ exponents[plain].astype(float)) > 1e-5:
            tangled = True
        elif not linalg.product(problem.dimensions, list(exponents)).is_dimensionless:
            frozen.append(linalg.primitive(list(exponents)))
    return frozen, tangled
