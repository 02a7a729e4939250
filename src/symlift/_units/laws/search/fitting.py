"""Fitting a tree's numbers, rounding them where the errors allow, and scoring the result.

The score is a description length in nats: that of the tree, of each fitted number to the precision
that the data give it, and of the residuals. Residuals are differences of asinh(y/floor), which is a
logarithm under a low floor and y itself under a high one, so each formula may choose between
relative and absolute errors. Dividing errors by the measured y instead would favour the rows that
came out low, and shrink every coefficient.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import leastsq

from symlift._units.design.scaling import typical
from symlift._units.laws.search.numbers import Number, simple_numbers
from symlift._units.laws.search.tree import Table, Term, evaluate, length, refill, slots, tidy

EXACT = 1e-10  # no formula is credited with a smaller relative error
_FLOORS = np.array([1e-9, 0.03, 0.3, 3, 1e3])  # in units of the target's typical size
_STRETCH = np.hypot(1, _FLOORS)
_MOST_SIGMAS = 3.0  # between a fitted number and the simple one that replaces it
_SHORTEST_FITTED = 3.5  # nats
TEMPERED_ROWS = 20
_STEP = 1e-7


@dataclass(frozen=True)
class Sample:
    """Rows to fit. The size of the ``arbitrary`` variables is a convention."""

    table: Table
    target: np.ndarray
    arbitrary: tuple[int, ...] = ()

    def rows(self, chosen: np.ndarray) -> "Sample":
        return Sample(self.table.rows(chosen), self.target[chosen], self.arbitrary)

    @cached_property
    def floors(self) -> np.ndarray:
        """In the units of the target."""
        return typical(self.target) * (_FLOORS if self.target.all() else _FLOORS.clip(_FLOORS[1]))

    @cached_property
    def noises(self) -> np.ndarray:
        """The change of each row's target that moves its residual by 1: ``(floors, n)``."""
        return np.hypot(self.target, self.floors[:, None]) / _STRETCH[:, None]

    @cached_property
    def _log_noises(self) -> np.ndarray:
        return np.log(self.noises).sum(axis=1)

    @cached_property
    def linked(self) -> np.ndarray:
        return np.array([self.link(self.target, floor) for floor in range(len(_FLOORS))])

    def link(self, values: np.ndarray, floor: int) -> np.ndarray:
        return _STRETCH[floor] * np.arcsinh(values / self.floors[floor])

    def residuals(self, predicted: np.ndarray, floor: int) -> np.ndarray:
        """About the relative error, for a row of typical size."""
        return self.link(predicted, floor) - self.linked[floor]

    def median_error(self, fit: "Fit") -> float:
        """The median relative error of a fit to these rows."""
        errors = fit.residuals * self.noises[fit.floor] / np.where(self.target, self.target, np.nan)
        return float(np.nanmedian(np.abs(errors)))

    def losses(self, predicted: np.ndarray) -> np.ndarray:
        """The nats that the residuals take under each floor."""
        linked = _STRETCH[:, None] * np.arcsinh(predicted / self.floors[:, None])
        squares = np.mean((linked - self.linked) ** 2, axis=1)
        losses = 0.5 * len(self.target) * np.log(squares + EXACT**2) + self._log_noises
        return np.nan_to_num(losses, nan=np.inf, posinf=np.inf)


@dataclass(frozen=True)
class Fit:
    tree: Term
    floor: int  # the row of ``Sample.noises``
    loss: float
    residuals: np.ndarray
    jacobian: np.ndarray  # of the residuals, by the fitted numbers

    @cached_property
    def covariance(self) -> np.ndarray:
        sizes = np.linalg.norm(self.jacobian, axis=0).clip(1e-100)
        _, singular, right = np.linalg.svd(self.jacobian / sizes, full_matrices=False)
        root = right / singular.clip(1e-9)[:, None] / sizes
        return root.T @ root * self._noise**2

    @cached_property
    def errors(self) -> np.ndarray:
        """The standard error of each fitted number."""
        return np.sqrt(self.covariance.diagonal())

    def number_lengths(self, errors: np.ndarray) -> np.ndarray:
        """The nats that it takes to write each fitted number to within these errors."""
        ranges = np.array([abs(s.value) if s.product else 1.0 for s in slots(self.tree)])
        return np.log(2.4 * ranges / errors + np.exp(_SHORTEST_FITTED))

    @cached_property
    def length(self) -> float:
        """The nats for the tree, and for each number once the later ones are known."""
        pivots = np.abs(np.diagonal(np.linalg.qr(self.jacobian, mode="r"))).clip(1e-100)
        return length(self.tree) + float(self.number_lengths(self._noise / pivots).sum())

    @property
    def size(self) -> float:
        """The length with a fixed charge for each fitted number, whatever the noise."""
        return length(self.tree) + 6 * self.jacobian.shape[1]

    @property
    def _noise(self) -> float:
        n, p = self.jacobian.shape
        return float(np.sqrt(self.residuals @ self.residuals / max(n - p, 1) + EXACT**2))

    @property
    def score(self) -> float:
        return self.loss + self.length

    @property
    def promise(self) -> float:
        """About the score that rounding would give if it went well."""
        return self.loss + length(self.tree) + 2 * self.jacobian.shape[1]

    @property
    def tempered(self) -> float:
        """The score as if there were few rows, under which small systematic errors count little."""
        return self.loss * min(1, TEMPERED_ROWS / len(self.residuals)) + self.length

    @property
    def determined(self) -> bool:
        """Whether each fitted coefficient is clear of zero, and each exponent good to 1."""
        sizes = np.array([abs(s.value) / 2 if s.product else 1.0 for s in slots(self.tree)])
        return bool((self.errors < sizes).all())

    @property
    def exact(self) -> bool:
        return bool(np.sqrt(np.mean(self.residuals**2)) < 100 * EXACT)


def fit(tree: Term, sample: Sample, floor: int, steps: int = 25) -> Fit | None:
    """Least squares from the tree's present numbers, or None if it has no value in some row."""
    if len(slots(tree)) >= len(sample.target):
        return None
    for _ in range(2):
        tree = _least_squares(tree, sample, floor, steps)
        losses = sample.losses(evaluate(tree, sample.table))
        if losses.min() > losses[floor] - 3:
            break
        floor = int(losses.argmin())
    return assess(tree, sample, floor)


def assess(tree: Term, sample: Sample, floor: int) -> Fit | None:
    """The tree's fit, with its numbers as they are."""
    values, sizes = _numbers(tree)
    trials = _nudged(values, sizes)
    predicted = np.atleast_2d(evaluate(tree, sample.table, iter(trials)))
    residuals = sample.residuals(predicted, floor)
    jacobian = (residuals[1:] - residuals[0]).T / (_STEP * sizes)
    if not (np.abs(residuals).max() < 1e50 and np.abs(jacobian).max(initial=0) < 1e150):
        return None
    return Fit(tree, floor, float(sample.losses(predicted[0])[floor]), residuals[0], jacobian)


def _numbers(tree: Term) -> tuple[np.ndarray, np.ndarray]:
    """The fitted numbers, and the scale on which each may change."""
    found = slots(tree)
    sizes = [(abs(slot.value) or 1.0) if slot.product else 1.0 for slot in found]
    return np.array([slot.value for slot in found]), np.array(sizes)


def _nudged(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers, and then with each nudged in turn, so that one pass gives all derivatives."""
    return (values[:, None] + _STEP * sizes[:, None] * np.eye(len(sizes), len(sizes) + 1, 1))[
        ..., None
    ]


def _least_squares(tree: Term, sample: Sample, floor: int, steps: int) -> Term:
    """SciPy's Levenberg–Marquardt. An overall coefficient is solved for directly at each step."""
    values, sizes = _numbers(tree)
    lead = [] if tree.coefficient.exact else [1.0]
    values, sizes = values[len(lead) :], sizes[len(lead) :]
    weights = 1 / sample.noises[floor]
    target = sample.target * weights

    def shape(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted = evaluate(tree, sample.table, iter([*lead, *numbers]))
        if not lead:
            return predicted, np.ones(1)
        # The linear solution, and one Newton step that is exact for the lowest and highest floor.
        weighted = predicted * weights
        first = (weighted @ target / (weighted**2).sum(axis=-1))[..., None]
        linked = sample.link(predicted * first, floor)
        slopes = _STRETCH[floor] * np.tanh(linked / _STRETCH[floor])
        step = (slopes * (linked - sample.linked[floor])).sum(axis=-1) / (slopes**2).sum(axis=-1)
        return predicted, first * np.exp(-step[..., None])

    def residuals(numbers: np.ndarray) -> np.ndarray:
        predicted, coefficient = shape(numbers)
        errors = sample.residuals(predicted * coefficient, floor)
        return np.where(np.abs(errors) < 1e6, errors, 1e6)

    def jacobian(numbers: np.ndarray) -> np.ndarray:
        errors = residuals(_nudged(numbers, sizes))
        return (errors[1:] - errors[0]) / (_STEP * sizes[:, None])

    if len(values):
        options = {"ftol": 1e-5, "xtol": 1e-13, "maxfev": steps, "factor": 1.0}
        values = leastsq(residuals, values, Dfun=jacobian, col_deriv=1, full_output=1, **options)[0]
    lead = shape(values)[1].tolist() if lead else []
    return refill(tree, map(Number, [*lead, *values.tolist()]))


def rounded(current: Fit, sample: Sample) -> Fit:
    """Replace fitted numbers by simple ones, one at a time, while that shortens the description."""
    refused = 0
    while refused < min(len(options := _roundings(current, sample)), 3):
        position, number = options[refused]
        values = _numbers(current.tree)[0]
        # The other numbers move as their covariance with this one says.
        pull = current.covariance[position] / current.covariance[position, position]
        numbers = list(map(Number, (values + pull * (number.value - values[position])).tolist()))
        numbers[position] = number
        trial = fit(tidy(refill(current.tree, iter(numbers))), sample, current.floor, steps=12)
        allowed = trial and trial.loss < current.loss + 0.5 * _MOST_SIGMAS**2 + 0.5
        if trial and allowed and trial.score < current.score:
            current, refused = trial, 0
        else:
            refused += 1
    return current


def _roundings(current: Fit, sample: Sample) -> list[tuple[int, Number]]:
    """For each fitted number the best simple one within its error, the largest saving first."""
    options, lengths = [], current.number_lengths(current.errors)
    for position, slot in enumerate(slots(current.tree)):
        choices = simple_numbers(slot.product is None)
        sigmas = (choices.values - slot.value) / current.errors[position]
        savings = lengths[position] - choices.lengths - 0.5 * sigmas**2
        savings[0] += 2  # a zero takes its term along
        savings[~(np.abs(sigmas) < _MOST_SIGMAS)] = -np.inf
        if slot.product and any(slot.product.powers[j] for j in sample.arbitrary):
            savings[1:] = -np.inf
        if slot.product and not position and not current.tree.coefficient.exact:
            savings[0] = -np.inf
        if savings.max() > 0:
            options.append((-savings.max(), position, choices.numbers[savings.argmax()]))
    return [option[1:] for option in sorted(options)]
