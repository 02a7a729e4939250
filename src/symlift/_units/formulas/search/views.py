"""Whole formulas at once, by sparse regression in views of the target that make them linear.

A sum is linear in its terms, a product in the logarithms of its factors, and a ratio of sums once
its denominator is multiplied out. An outermost power or function is undone first.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product as combinations_of

import numpy as np

from symlift._core.expression import (
    FUNCTIONS,
    MINUS_ONE,
    ONE,
    Expression,
    add,
    call,
    fitted,
    multiply,
    power,
    variable,
)
from symlift._units.design.lattice import lengths
from symlift._units.design.scaling import log_product
from symlift._units.formulas.search.grammar import scaled, simplified
from symlift._units.formulas.search.parts import Candidates, Library
from symlift._units.formulas.search.scoring import TEMPERED_ROWS
from symlift._units.formulas.search.sparse import best_subsets
from symlift._units.formulas.solver.least_squares import solve

_MOST_PARTS = 3000  # in a beam search; the moves try the rest, one at a time
_MOST_BELOW = 40  # groups that may enter a denominator
_MOST_SIGNS = 8  # variables whose signs are tried in every combination
MOST_FREE_EXPONENTS = 10  # of a power law; with more groups, a few are selected

# For each function that can be undone: its inverse, and the range of its values.
INVERSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float, float]] = {
    "asin": (np.sin, -np.pi / 2, np.pi / 2),
    "acos": (np.cos, 0, np.pi),
    "atan": (np.tan, -np.pi / 2, np.pi / 2),
    "tanh": (np.arctanh, -1, 1),
    "log": (np.exp, -30, 30),
    "exp": (np.log, 0, np.inf),
}


@dataclass(frozen=True)
class TargetView:
    """Values to explain, whose dimension is the target's to the ``exponent``.

    ``restore`` turns a formula for them into one for the target.
    """

    values: np.ndarray
    weights: np.ndarray
    exponent: float = 1
    restore: Callable[[Expression], Expression] = lambda tree: tree

    def raised(self, exponent: float) -> "TargetView | None":
        if exponent == 1:
            return self
        odd = exponent % 2 == 1
        if not odd and self.values.min() < 0 < self.values.max():
            return None
        sign = [MINUS_ONE] * bool(not odd and self.values.sum() < 0)
        sizes = np.abs(self.values)
        weights = self.weights * sizes ** (1 - exponent)
        if (
            exponent == 0.5
        ):  # a square hides its root's sign, which the larger rows seldom differ in
            weights[sizes < np.quantile(sizes, 0.4)] = np.nan
        values = (self.values if odd else sizes) ** exponent
        return TargetView(
            values, weights, exponent, lambda tree: multiply(*sign, power(tree, 1 / exponent))
        )

    def inside(self, function: str, library: Library) -> "TargetView | None":
        """The argument of ``function``, if the target is that function times the simplest scale."""
        size, (inverse, low, high) = library.values(library.scale[None])[0], INVERSES[function]
        values = self.values / size
        if not (low < np.quantile(values, 0.02) and np.quantile(values, 0.98) < high):
            return None
        slopes = np.abs(FUNCTIONS[function][1](inverse(values), values))
        slopes = slopes.clip(max=10) if function in ("asin", "acos") else slopes
        scale = library.monomial(library.scale)
        return TargetView(
            inverse(values),
            self.weights * np.abs(size) * slopes,
            0,
            lambda tree: multiply(fitted(1), scale, call(function, tree)),
        )


class _Logarithm:
    """A view's logarithm over the simplest scale, and those of the groups if they are ``free``."""

    def __init__(self, view: TargetView, library: Library, free: bool = True) -> None:
        self.scale = view.exponent * library.scale
        size = np.log(np.abs(view.values)) - log_product(library.logs, self.scale[None])[:, 0]
        groups = log_product(library.logs, library.basis)
        weights = view.weights * np.abs(view.values)
        self.known = np.isfinite(size + groups.sum(axis=1) + weights)
        self.weights = weights[self.known]
        self.varies = np.zeros(len(library.basis), bool)
        if free and self.known.any():
            self.varies = np.ptp(groups[self.known], axis=0) > 1e-9
        self.target = self.weighted(size[:, None])[:, 0]
        self.given = self.weighted(np.column_stack([np.ones(len(size)), groups[:, self.varies]]))
        self.solvable = self.known.sum() > self.given.shape[1]

    def weighted(self, columns: np.ndarray) -> np.ndarray:
        return columns[self.known] * self.weights[:, None]


def products(
    view: TargetView, library: Library, depth: int, *, free: bool = True, parts: bool = True
) -> Iterator[Expression]:
    """A power law times up to ``depth`` fitted powers of parts, or exponentials of groups.

    Unless it is ``free``, the power law is the simplest scale. Fitted exponents let so many parts
    imitate a plain exponential that it would not stand out among them.
    """
    log = _Logarithm(view, library, free)
    if not log.solvable or log.varies.sum() > MOST_FREE_EXPONENTS:
        return
    subsets: Sequence[Sequence[int]] = [()]
    growing = both = library.groups.best(150)
    if depth:
        both = Candidates.joined([growing, library.bases.best(_MOST_PARTS if parts else 0)])
        nats = both.lengths + 2.5 * (np.arange(len(both)) < len(growing))
        columns = log.weighted(both.values.T)
        subsets = best_subsets(columns, log.target, nats, depth=depth, keep=8, given=log.given)
    for subset in subsets:
        chosen = log.weighted(both.values[list(subset)].T)
        level, *numbers = solve(np.hstack([log.given, chosen]), log.target).tolist()
        bases = [library.monomial(row, absolute=True) for row in library.basis[log.varies]]
        factors = [power(base, fitted(numbers.pop(0))) for base in bases]
        mixed = [variable(library.names[j]) for j in library.signed[:_MOST_SIGNS]]
        for j, number in zip(subset, numbers, strict=True):
            if j < len(growing):
                factors.append(call("exp", multiply(fitted(number), both.build(j))))
            else:
                size = size_of(both.build(j), library)
                factors.append(power(size, fitted(number)))
                mixed += size.args if size.head == "Abs" else ()
        scale = library.monomial(log.scale, absolute=True)
        signs = _signs(view, library, mixed)
        yield view.restore(multiply(fitted(np.exp(level)), scale, *factors, *signs))


def size_of(part: Expression, library: Library) -> Expression:
    """The absolute value of a part, written so only if the part changes sign."""
    part = simplified(part)
    values = part.evaluate(library.sample.columns)
    if (values >= 0).all():
        return part
    return scaled(part, MINUS_ONE) if (values <= 0).all() else call("Abs", part)


def _signs(view: TargetView, library: Library, mixed: list[Expression]) -> list[Expression]:
    """The signs of some of the ``mixed``, and one overall, that best give the view's."""
    negative = [part.evaluate(library.sample.columns) < 0 for part in mixed]
    flips = np.array(list(combinations_of((0, 1), repeat=len(mixed))))
    signs = 1 - 2 * (flips @ np.reshape(negative, (-1, len(view.values))) % 2)
    votes = signs @ np.nan_to_num(np.tanh(view.values * view.weights))
    best = int(np.abs(votes).round(6).argmax())
    kept = [call("sign", part) for part, odd in zip(mixed, flips[best], strict=True) if odd]
    return kept + [MINUS_ONE] * bool(votes[best] < 0)


def single_powers(view: TargetView, library: Library) -> Iterator[Expression]:
    """A short scale times one group to a fitted power."""
    log = _Logarithm(view, library, free=False)
    if not len(library.groups) or log.known.sum() < 4:
        return
    scales, groups = library.shortest(library.scale, 40), library.group_powers
    unit = log.given / np.linalg.norm(log.given)
    targets = log.target[:, None] - log.weighted(log_product(library.logs, scales - log.scale))
    columns = log.weighted(log_product(library.logs, groups))
    targets, columns = (v - unit @ (unit.T @ v) for v in (targets, columns))
    overlaps, sizes = targets.T @ columns, (columns**2).sum(axis=0)
    left = ((targets**2).sum(axis=0)[:, None] - overlaps**2 / sizes).clip(1e-20)
    # Of a group and its inverse, the one with a positive power is taken.
    nats = lengths(scales)[:, None] + lengths(groups) + np.where(overlaps < 0, np.inf, 0)
    scores = (0.5 * n * np.log(left) + nats for n in (len(unit), min(len(unit), TEMPERED_ROWS)))
    signs = _signs(
        view, library, [variable(library.names[j]) for j in library.signed[:_MOST_SIGNS]]
    )
    for flat in np.unique([np.argsort(score, axis=None)[:3] for score in scores]):
        i, j = np.unravel_index(flat, nats.shape)
        scale, base = (library.monomial(row, absolute=True) for row in (scales[i], groups[j]))
        yield multiply(fitted(1), scale, power(base, fitted(overlaps[i, j] / sizes[j])), *signs)


def sums(
    view: TargetView, library: Library, depth: int, *, parts: bool = False
) -> Iterator[Expression]:
    """Sums of up to ``depth`` products, each times at most one part."""
    terms = _terms(view, library)
    if parts and len(terms):
        terms = terms.times(library.parts, _MOST_PARTS)
    return _select(view, terms, library.groups.best(0), depth)


def ratios(view: TargetView, library: Library, depth: int) -> Iterator[Expression]:
    """Ratios of sums: the view times a group is a term like any other, on the other side."""
    return _select(view, _terms(view, library), library.groups.best(_MOST_BELOW), depth)


def _terms(view: TargetView, library: Library) -> Candidates:
    """Short products of the view's dimension, and those near its own power law."""
    log = _Logarithm(view, library)
    centre = log.scale
    if log.solvable:
        slopes = solve(log.given, log.target)[1:].round().clip(-12, 12)
        centre = centre + slopes @ library.basis[log.varies]
    return library.near(centre, view.exponent)


def _select(
    view: TargetView, terms: Candidates, below: Candidates, depth: int
) -> Iterator[Expression]:
    known = np.isfinite(view.values * view.weights)
    columns = (np.vstack([terms.values, -view.values * below.values]) * view.weights).T[known]
    target, nats = (view.values * view.weights)[known], np.append(terms.lengths, below.lengths)
    for subset in best_subsets(columns, target, nats, depth=depth, keep=3):
        pairs = list(zip(subset, map(fitted, solve(columns[:, subset], target)), strict=True))
        above = [multiply(c, terms.build(j)) for j, c in pairs if j < len(terms)]
        under = [multiply(c, below.build(j - len(terms))) for j, c in pairs if j >= len(terms)]
        if above:
            yield view.restore(multiply(add(*above), *[power(add(ONE, *under), -1)] * bool(under)))
