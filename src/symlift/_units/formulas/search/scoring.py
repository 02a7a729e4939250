"""Fitting a tree's numbers, rounding them where the errors allow, and scoring the result.

The score is a description length in nats: that of the tree, of each fitted number to the precision
that the data give it, and of the residuals (Rissanen, "Modeling by shortest data description").
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from symlift._core.expression import Expression, exact, fitted
from symlift._units.design.scaling import typical
from symlift._units.formulas.search.grammar import (
    base_and_power,
    length,
    simple_numbers,
    simplified,
    split,
    terms_of,
)
from symlift._units.formulas.solver.least_squares import descend, inverse_root, linearise
from symlift._units.formulas.solver.tape import Tape

RESOLUTION = 1e-10  # no formula is credited with a smaller relative error
TEMPERED_ROWS = 20  # the errors of an approximation are systematic, and count as this many at most
_FLOORS = np.array([1e-9, 0.03, 0.3, 3, 1e3])  # from relative to absolute noise, in typical targets
_MOST_SIGMAS = 3.0  # between a fitted number and the simple one that replaces it
_SHORTEST_FITTED = 3.5  # nats for a number, however loosely the data fix it
_USUAL_DECADES = 5  # from 1, within which the pure numbers of laws lie
_COINCIDENCE = 2.5  # nats; see ``Fit.tree_length``
_WRONG_BARS = 4.0  # nats for the claim that all error bars are off by one factor

Role = Literal["exponent", "pure", "sized"]


def noise_shapes(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How the noise may grow with ``values``: as √(y² + floor²). ``(floors, n)``."""
    floors = _FLOORS if target.all() else _FLOORS.clip(_FLOORS[1])
    return np.hypot(values, typical(target) * floors[:, None]) / np.hypot(1, _FLOORS[:, None])


@dataclass(frozen=True)
class SearchRows:
    """Rows to fit.

    The size of the ``arbitrary`` variables is a convention, so a number that multiplies one is
    never simple. With ``arbitrary_target``, neither is one that multiplies the whole formula.
    """

    columns: dict[str, np.ndarray]
    target: np.ndarray
    sigma: np.ndarray | None = None
    arbitrary: frozenset[str] = frozenset()
    arbitrary_target: bool = False

    def first(self, count: int) -> "SearchRows":
        columns = {name: values[:count] for name, values in self.columns.items()}
        sigma = None if self.sigma is None else self.sigma[:count]
        return replace(self, columns=columns, target=self.target[:count], sigma=sigma)

    @cached_property
    def weights(self) -> np.ndarray:
        """A row for each model of the noise. A weighted residual is about a relative error."""
        if self.sigma is None:
            return 1 / noise_shapes(self.target, self.target)
        return self._relative_bar / self.sigma[None]

    @cached_property
    def _relative_bar(self) -> float:
        assert self.sigma is not None
        return 1 / typical(self.target / self.sigma)

    @cached_property
    def _log_noises(self) -> np.ndarray:
        return -np.log(self.weights).sum(axis=1)

    def losses(self, predicted: np.ndarray) -> np.ndarray:
        """The nats that the residuals take under each model of the noise, up to a constant."""
        n, errors = len(self.target), (self.target - predicted) * self.weights
        variances = np.vecdot(errors, errors) / n + RESOLUTION**2
        losses = 0.5 * n * np.log(variances)
        if self.sigma is not None:
            trusted = np.log(self._relative_bar**2) + variances / self._relative_bar**2 - 1
            losses = np.minimum(losses + _WRONG_BARS, 0.5 * n * trusted)
        return losses + self._log_noises

    def is_sized(self, node: Expression) -> bool:
        """Whether the node would change by a factor with the size of an arbitrary variable."""
        if node.head == "+":
            return any(split(term)[0].head == "exact" and self.is_sized(term) for term in node.args)
        if node.head in ("*", "^", "Abs"):
            return any(map(self.is_sized, node.args))
        return node.name in self.arbitrary


@dataclass(frozen=True)
class Fit:
    tree: Expression
    sample: SearchRows
    noise_model: int  # the row of ``SearchRows.weights``
    loss: float
    residuals: np.ndarray  # weighted, measured less fitted
    jacobian: np.ndarray  # weighted
    prefactors: list[int]  # as for a ``Tape``

    @property
    def weights(self) -> np.ndarray:
        return self.sample.weights[self.noise_model]

    @property
    def n_numbers(self) -> int:
        return self.jacobian.shape[1]

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.array([leaf.value for leaf in self.tree.leaves("fitted")])

    @cached_property
    def roles(self) -> list[Role]:
        return list(_roles(self.tree, self.sample, self.sample.arbitrary_target))

    @cached_property
    def noise(self) -> float:
        spare = max(len(self.residuals) - self.n_numbers, 1)
        return math.sqrt(self.residuals @ self.residuals / spare + RESOLUTION**2)

    @cached_property
    def covariance(self) -> np.ndarray:
        root = inverse_root(self.jacobian)
        return root.T @ root * self.noise**2

    @cached_property
    def errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    @cached_property
    def _ranges(self) -> np.ndarray:
        """The span within which each number is expected. A large exponent is unlikely as well."""
        sizes = np.abs(self.numbers)
        return np.where(self._exponents, np.maximum(sizes / 2, 1) ** 3, sizes)

    @cached_property
    def _exponents(self) -> np.ndarray:
        return np.array([role == "exponent" for role in self.roles], bool)

    def number_lengths(self, errors: np.ndarray) -> np.ndarray:
        """The nats that it takes to write each fitted number to within these errors."""
        nats = np.log(2.4 * self._ranges / errors + math.exp(_SHORTEST_FITTED))
        if self.sample.arbitrary_target:
            return nats
        # A pure number takes a nat more for each decade beyond the usual.
        return nats + (np.abs(np.log10(self._ranges)) - _USUAL_DECADES).clip(0, _USUAL_DECADES)

    @cached_property
    def tree_length(self) -> float:
        """The grammar's length, and more for two coincidences that only the rows reveal."""
        nats = length(self.tree)
        for _, node in self.tree.walk():
            if (
                node.head in ("*", "+")
                and node.args[0].head == "exact"
                and abs(node.args[0].value) != 1
            ):
                # Where numbers have units of their own, a ratio of two is seldom simple.
                nats += _COINCIDENCE * self.sample.arbitrary_target
            elif node.head in ("sin", "cos") and node.args[0].head == "*" and node.parameters:
                # Less than half a turn, many turns from zero: the frequency stands in for a shift.
                angles = np.abs(node.args[0].evaluate(self.sample.columns))
                nats += 3 * _COINCIDENCE * bool(np.ptp(angles) < np.pi < angles.min())
        return nats

    @cached_property
    def length(self) -> float:
        """The nats for the tree, and for each number once the later ones are known."""
        pivots = np.abs(np.diagonal(np.linalg.qr(self.jacobian, mode="r"))).clip(1e-100)
        return self.tree_length + float(self.number_lengths(self.noise / pivots).sum())

    @property
    def size(self) -> float:
        """The length with a fixed charge for each fitted number, whatever the noise."""
        return self.tree_length + 6 * self.n_numbers

    @property
    def score(self) -> float:
        return self.loss + self.length

    @property
    def promise(self) -> float:
        """About the score that rounding would give if it went well."""
        n_sized = self.roles.count("sized")
        return self.loss + self.tree_length + 2 * self.n_numbers + 3 * n_sized

    @property
    def tempered_loss(self) -> float:
        """The loss as if there were few rows, under which small systematic errors count little."""
        return self.loss * min(1, TEMPERED_ROWS / len(self.residuals))

    @property
    def tempered(self) -> float:
        return self.tempered_loss + self.length

    @property
    def median_error(self) -> float:
        """The median relative error."""
        target = np.where(self.sample.target, self.sample.target, np.nan)
        return float(np.nanmedian(np.abs(self.residuals / self.weights / target)))

    def repeats(self, other: "Fit") -> bool:
        """Whether the two are one curve, written in two ways."""
        return abs(self.loss - other.loss) < 0.02 and self.n_numbers == other.n_numbers

    @property
    def determined(self) -> bool:
        """Whether each fitted coefficient is clear of zero, and each exponent good to 1/2."""
        errors = self.errors.copy()
        # The factor of a steep function may be loose by decades, and is no nearer to zero for that.
        errors[self.prefactors] /= np.where(self.errors < 10 * self._ranges, 20, 1)[self.prefactors]
        return bool((errors < np.maximum(np.abs(self.numbers), self._exponents) / 2).all())

    @property
    def exact(self) -> bool:
        return self.noise < 100 * RESOLUTION


def _roles(node: Expression, sample: SearchRows, sized: bool) -> Iterator[Role]:
    """What each fitted number of a sum does, from left to right."""
    sized |= any(
        split(term)[0].head == "exact" and sample.is_sized(term) for term in terms_of(node)
    )
    for term in terms_of(node):
        number, factors = split(term)
        if number.head == "fitted":
            yield "sized" if sized or sample.is_sized(term) else "pure"
        for base, exponent in map(base_and_power, factors):
            if base.head in ("+", "*", "^"):
                yield from _roles(base, sample, False)
            elif base.args:
                # Where a variable's size is arbitrary, so is its zero, and with that any phase.
                inside = terms_of(base.args[0])
                shifted = base.head != "log" and any(map(sample.is_sized, inside))
                yield from _roles(base.args[0], sample, shifted)
            if exponent.head == "fitted":
                yield "exponent"


def fit(
    tree: Expression, sample: SearchRows, noise_model: int, steps: int = 30, *, switch: bool = True
) -> Fit | None:
    """Least squares from the tree's present numbers, or None if it has no value in some row.

    With ``switch``, it changes to another model of the noise if that is clearly likelier.
    """
    tape = Tape(tree, sample.columns, len(sample.target))
    numbers = tape.start
    if len(numbers) >= len(sample.target) - 1:
        return None
    for last in (not switch, True):
        weights = sample.weights[noise_model]
        if steps:
            tolerance = 0.1 / len(weights)  # a twentieth of a nat
            found = descend(
                tape, numbers[None], sample.target, weights, steps=steps, tolerance=tolerance
            )
            numbers = found[0][0]
        predicted, jacobian = linearise(tape, numbers)
        losses = sample.losses(predicted)
        if not (np.isfinite(losses).all() and np.abs(jacobian).max(initial=0) < 1e150):
            return None
        if last or not steps or losses.min() > losses[noise_model] - 3:
            break
        noise_model, steps = int(losses.argmin()), steps // 2
    residuals, jacobian = (sample.target - predicted) * weights, jacobian * weights[:, None]
    tree = tree.with_numbers(numbers.tolist())
    loss = float(losses[noise_model])
    return Fit(tree, sample, noise_model, loss, residuals, jacobian, tape.prefactors)


def rounded(current: Fit) -> Fit:
    """Replace fitted numbers by simple ones, one at a time, while that shortens the description."""
    refused = 0
    while refused < min(len(options := _roundings(current)), 3):
        position, value = options[refused]
        # The other numbers move as their covariance with this one says.
        pull = current.covariance[position] / current.covariance[position, position]
        leaves = [*map(fitted, current.numbers + pull * (value - current.numbers[position]))]
        leaves[position] = exact(value)
        tree = simplified(current.tree.mapped("fitted", lambda _: leaves.pop(0)))  # noqa: B023
        trial = fit(tree, current.sample, current.noise_model, steps=12)
        allowed = trial and trial.loss < current.loss + 0.5 * _MOST_SIGMAS**2 + 0.5
        if trial and allowed and trial.score < current.score:
            current, refused = trial, 0
        else:
            refused += 1
    return current


def _roundings(current: Fit) -> list[tuple[int, float]]:
    """For each fitted number the best simple one within its error, the largest saving first."""
    options, nats = [], current.number_lengths(current.errors)
    for position, (value, role) in enumerate(zip(current.numbers, current.roles, strict=True)):
        choices = simple_numbers(role == "exponent")
        sigmas = (choices.values - abs(value)) / current.errors[position]
        savings = nats[position] - choices.lengths - 0.5 * sigmas**2
        savings[0] += 2  # a zero takes its term along
        savings[~(np.abs(sigmas) < _MOST_SIGMAS)] = -np.inf
        if role == "sized":
            savings[1:] = -np.inf
        if not position and split(current.tree)[0].head == "fitted":
            savings[0] = -np.inf
        if savings.max() > 0:
            best = math.copysign(choices.values[savings.argmax()], value) + 0.0
            options.append((-savings.max(), position, best))
    return [option[1:] for option in sorted(options)]
