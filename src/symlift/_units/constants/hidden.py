"""Searching for the dimensions of constants that the inputs lack.

By Euler's theorem on homogeneous functions, a law y(x) that is covariant without further constants
has Σⱼ xⱼ ∂y/∂xⱼ [xⱼ] − y [y] = 0 at every point, where [·] is the vector of a dimension's
exponents. With k hidden constants, that *imbalance* lies in the span of their dimensions instead.
So a model that ignores units is fitted, the leading directions of its imbalance are rounded to
small integers, and the evidence of a covariant model for each candidate decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._dimensions import rational
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension
from symlift._units.constants.confounding import CLEARLY_LESS, like_biases, like_input_noise
from symlift._units.design import rounding
from symlift._units.design.checks import NEARLY_ZERO
from symlift._units.design.scaling import Design, Scaling, find_scaling
from symlift._units.gp.process import RESOLUTION, Tuned, tune
from symlift._units.gp.selection import exact_fit, first_fit, refine, screen
from symlift._units.gp.surface import condition

_STEP = 1e-3  # of the finite differences, in the logarithm of a column
_MOST_SIMPLEST = 9  # dimensions that are tried when none near the measured one will do

_Exponents = Sequence[rational.Integers]  # each constant's exponents over a basis of dimensions


@dataclass(frozen=True)
class ReducedTable:
    """Relative training values, and their dimensions modulo those of the constants."""

    dimensions: Sequence[Dimension]
    target_dimension: Dimension
    signed: np.ndarray
    relative: np.ndarray
    target: np.ndarray
    source: np.ndarray | None = None
    sigma: np.ndarray | None = None

    def given(self, constants: Sequence[Dimension]) -> "ReducedTable":
        return replace(
            self,
            dimensions=[rational.modulo(d, constants) for d in self.dimensions],
            target_dimension=rational.modulo(self.target_dimension, constants),
        )

    def rows(self, chosen: np.ndarray) -> "ReducedTable":
        parts = {name: getattr(self, name) for name in ("relative", "target", "source", "sigma")}
        return replace(self, **{name: v[chosen] for name, v in parts.items() if v is not None})

    def scaling(self) -> Scaling | None:
        return find_scaling(self.dimensions, self.target_dimension, self.signed, self.relative)

    def design(self) -> Design | None:
        scaling = self.scaling()
        return scaling.design(self.relative, self.target, self.sigma) if scaling else None


@dataclass(frozen=True)
class ConstantSearch:
    """Hidden dimensions, and how firmly the data point to them. Evidence is in nats."""

    dimensions: Sequence[Dimension] = ()
    gain: float = np.inf  # over the best model with fewer constants, if there is one
    rivals: Sequence[tuple[Sequence[Dimension], float]] = ()  # each with how far it is behind
    frozen: Sequence[rational.Integers] = ()  # products of columns that did not vary
    tangled: bool = False  # whether columns also vary in step in some less simple way
    adequate: bool = True  # whether it fits about as well as a model that ignores units
    biased: int | None = None  # a column whose settings' biases would do as well; −1 for sources
    noisy: bool = False  # whether noise in the inputs would let a simpler model do as well
    idle: bool = False  # whether a model that uses no input at all does about as well


@dataclass(frozen=True)
class _Hypothesis:
    dimensions: Sequence[Dimension]
    design: Design
    fit: Tuned
    price: float  # for the exponents of the dimensions

    @property
    def score(self) -> float:
        return self.fit.score - self.price

    def log_error(self) -> float:
        """The mean logarithm of the left-out errors, which a few large ones cannot sway."""
        held = condition(self.fit.process, self.design).held_out(self.design)
        errors = np.abs(held.predictions - self.design.target * np.exp(self.design.log_scale))
        return float(np.log(errors + RESOLUTION).mean())

    def on(self, rows: np.ndarray) -> "_Hypothesis":
        design = self.design.rows(rows)
        return replace(self, design=design, fit=tune(self.fit.process, design))

    def beats(self, other: "_Hypothesis") -> bool:
        """Whether the evidence is beyond chance, and typical errors are clearly smaller too.

        A few stray rows earn no constant, so it must also hold without the other's outliers.
        """

        def clearly(a: _Hypothesis, b: _Hypothesis) -> bool:
            likelier = a.score > b.score + margin(a.fit.n_rows)
            return likelier and a.log_error() < b.log_error() - CLEARLY_LESS

        if not clearly(self, other):
            return False
        kept = screen(other.design)[1]
        return bool(kept.all()) or clearly(self.on(kept), other.on(kept))


def margin(n_rows: int) -> float:
    """The evidence that earns a constant: beyond chance, and a tenth off the scatter."""
    return max(8.0, 0.1 * n_rows)


def search(problem: ReducedTable, count: int | None, verbose: bool = False) -> ConstantSearch:
    """The best ``count`` hidden dimensions, or as many as the evidence asks for if it is None."""
    frozen, tangled = _frozen(problem)
    # A product of columns that never varies does all that a constant of its dimension would.
    problem = problem.given([rational.product(problem.dimensions, row) for row in frozen])
    everything = [*problem.dimensions, problem.target_dimension]
    basis = [everything[i] for i in rational.independent(everything)]
    if count is not None and count > len(basis):
        raise InputError(
            f"hidden_constants={count}, but these data leave room for at most {len(basis)}: "
            "the known constants, and inputs that never vary, supply the other dimensions. "
            "Ask for fewer, or for 'auto'."
        )
    if not basis:
        return ConstantSearch()
    unitless = replace(problem, target_dimension=DIMENSIONLESS).design()
    assert unitless is not None
    usable = unitless.informative & (design.informative if (design := problem.design()) else True)
    # A zero input with hardly any target suits a law that forces a zero there, as Hooke's does.
    usable &= problem.relative.all(axis=1) | (np.abs(problem.target) > NEARLY_ZERO)
    problem = problem.rows(usable) if usable.sum() > 2 else problem

    found = ConstantSearch()
    if (design := problem.design()) and design.informative.all() and count is None:
        fit, kept = screen(design)
        if kept.all() and exact_fit(fit, design):
            return found

    free_problem = problem.given(basis)
    free_scaling = free_problem.scaling()
    assert free_scaling is not None
    free_design = free_scaling.design(problem.relative, problem.target, problem.sigma)
    free, kept = screen(free_design)
    problem, free_design = problem.rows(kept), free_design.rows(kept)
    free = refine(free, free_design)
    needed = margin(len(problem.target))
    current = None
    if (design := problem.design()) and design.informative.all():
        current = _Hypothesis([], design, refine(first_fit(design), design), price=0)

    coordinates = np.array([rational.solve(basis, d) for d in everything], float)
    imbalance = _euler_terms(free, free_scaling, problem) @ coordinates
    leading = np.linalg.svd(imbalance.T @ imbalance)[2]
    unconstrained = _Hypothesis(basis, free_design, free, price=0)
    blank = _without_inputs(free_design)
    for k in [count] if count else sorted({*range(1, min(len(basis), 3)), len(basis)}):
        if current and not count and free.evidence < current.fit.evidence + needed:
            break
        if found.idle and unconstrained.score < blank + needed:
            break  # more constants would only fit the noise more closely
        candidates = _near(leading[:k], problem)
        ranked = _ranked(problem, basis, candidates, verbose)
        if k == 1 < len(basis) and (not ranked or unconstrained.beats(ranked[0])):
            # The gradient is unsure along a column with few values, and may have pointed amiss.
            others = [rows for rows in _simplest(leading[0]) if rows not in candidates]
            ranked += _ranked(problem, basis, others, verbose)
            ranked.sort(key=lambda trial: -trial.score)
        if ranked and (count or not current or ranked[0].beats(current)):
            top = ranked[0]
            gain = top.score - current.score if current else np.inf
            rivals = [(other.dimensions, top.score - other.score) for other in ranked[1:]]
            adequate = not unconstrained.beats(top)
            biased = _biased(problem, current, top) if current else None
            plainer = [current] if current else [t for t in ranked if t.price < top.price]
            noisy = any(_noisy(problem, trial, top) for trial in plainer)
            idle = top.score < blank + needed
            found = ConstantSearch(
                top.dimensions, gain, rivals, frozen, tangled, adequate, biased, noisy, idle
            )
            current = top
    return found


def _without_inputs(design: Design) -> float:
    """The score of a target that scatters about one value, whatever the inputs are.

    Units alone force a dependence on the inputs, so for mere noise any constant that loosens it is
    a large gain. The gain must therefore hold over this model too.
    """
    none, target = design.trend[:, :0], design.target * np.exp(design.log_scale)
    return first_fit(Design(none, 0, none, 0 * design.log_scale, target, design.noise)).score


def _biased(problem: ReducedTable, simpler: _Hypothesis, richer: _Hypothesis) -> int | None:
    """The first way to split the rows into sets under which ``richer`` only learns biases."""
    splits = {} if problem.source is None else {-1: problem.source}
    splits |= dict(enumerate(problem.relative.T))
    models = [(trial.fit.process, trial.design) for trial in (simpler, richer)]
    return next((j for j, labels in splits.items() if like_biases(labels, *models)), None)


def _noisy(problem: ReducedTable, simpler: _Hypothesis, richer: _Hypothesis) -> bool:
    models = [(trial.fit.process, trial.design) for trial in (simpler, richer)]
    return like_input_noise(np.delete(problem.relative, problem.signed, axis=1), *models)


def _near(leading: np.ndarray, problem: ReducedTable) -> list[_Exponents]:
    """Simple dimensions near the ``leading`` directions."""
    candidates = rounding.subspaces(leading)
    if problem.scaling() is None:
        # The target's own dimension always gives a form, so there is always a candidate.
        axes = np.eye(leading.shape[1], dtype=int)[-len(leading) :]
        candidates = list(dict.fromkeys([*candidates, tuple(map(tuple, axes.tolist()))]))
    return candidates


def _simplest(direction: np.ndarray) -> list[_Exponents]:
    """Single dimensions, and products and ratios of two: those nearest to the ``direction``."""
    axes = np.eye(len(direction), dtype=int)
    rows = [*axes, *(a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1))]
    rows.sort(key=lambda row: -abs(row @ direction) / np.linalg.norm(row))
    return [(tuple(row.tolist()),) for row in rows[:_MOST_SIMPLEST]]


def _ranked(
    problem: ReducedTable, basis: list[Dimension], candidates: list[_Exponents], verbose: bool
) -> list[_Hypothesis]:
    """The candidates that give the target a form, fitted, the best first."""
    trials = []
    for rows in progress(candidates, "Trying constants", verbose):
        dimensions = [rational.product(basis, row) for row in rows]
        design = problem.given(dimensions).design()
        if design and design.informative.all():
            price = sum(map(rounding.cost, rows))
            trials.append(_Hypothesis(dimensions, design, first_fit(design), price))
    trials.sort(key=lambda trial: -trial.score)
    trials[:2] = [replace(trial, fit=refine(trial.fit, trial.design)) for trial in trials[:2]]
    return sorted(trials, key=lambda trial: -trial.score)


def _euler_terms(fit: Tuned, scaling: Scaling, problem: ReducedTable) -> np.ndarray:
    """xⱼ ∂y/∂xⱼ for each column and then −y, in units of each row's uncertainty."""
    design = scaling.design(problem.relative, problem.target, problem.sigma)
    surface = condition(fit.process, design)

    def at(steps: np.ndarray) -> np.ndarray:
        return surface.predict(scaling.design(problem.relative * np.exp(steps)))

    steps = _STEP * np.eye(problem.relative.shape[1])
    terms = np.column_stack([*((at(s) - at(-s)) / (2 * _STEP) for s in steps), -at(0 * steps[0])])
    low, high = surface.band(design, 1)
    terms /= (high - low)[:, None]
    sizes = np.linalg.norm(terms, axis=1)  # no few rows may set the direction
    return terms / np.maximum(sizes, np.quantile(sizes, 0.8) or 1)[:, None]


def _frozen(problem: ReducedTable) -> tuple[list[rational.Integers], bool]:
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
        elif not rational.product(problem.dimensions, list(exponents)).is_dimensionless:
            frozen.append(rational.primitive(list(exponents)))
    return frozen, tangled
