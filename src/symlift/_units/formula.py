"""Laws and accuracy in the user's own names and in SI numbers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from symlift._dimensions import rational
from symlift._dimensions.analysis import times
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension, Monomial, symbol
from symlift._units.constants import Constants
from symlift._units.law import line, reduce
from symlift._units.layout import Layout, exact, log_product
from symlift._units.parity import Parity, fold, with_signs


@dataclass(frozen=True)
class Accuracy:
    """How well training rows are predicted when they are left out.

    ``r2`` ignores the outliers. It is that of the target's logarithm if the target has one sign and
    spans over a factor of a thousand, and ``logarithmic`` then says so.
    """

    r2: float
    logarithmic: bool
    median_relative_error: float

    @classmethod
    def of(cls, actual: np.ndarray, predicted: np.ndarray, kept: np.ndarray) -> "Accuracy":
        nonzero = actual != 0
        error = np.median(np.abs(predicted[nonzero] / actual[nonzero] - 1)) if nonzero.any() else 0
        actual, predicted = actual[kept], predicted[kept]
        logarithmic = bool(0 < 1000 * actual.min() < actual.max() and predicted.min() > 0)
        if logarithmic:
            actual, predicted = np.log(actual), np.log(predicted)
        r2 = 1 - np.mean((predicted - actual) ** 2) / (actual.var() or np.nan)
        return cls(float(r2), logarithmic, float(error))

    def __str__(self) -> str:
        return (
            f"R^2 {self.r2:.4f}{' in the logarithm' * self.logarithmic}, "
            f"median error {round(100 * self.median_relative_error, 4):.3g}%"
        )


@dataclass(frozen=True)
class Law:
    """``target = scale * f(*groups)``, a summary of the data. ``str`` gives the formula.

    Attributes
    ----------
    target : str
    scale : Monomial
    groups : tuple of Monomial
        The one or two dimensionless products that matter most; none for a pure power law.
    coefficients : tuple of float
        ``(a,)`` if f is the constant a, ``(a, b)`` if it is the line a + b·Π, and otherwise empty.
    simple : bool
        Whether the data support simple fractions for all the exponents.
    accuracy : Accuracy
        That of the law, with a smooth curve for f. The model itself uses every group.
    """

    target: str
    scale: Monomial
    groups: tuple[Monomial, ...]
    coefficients: tuple[float, ...]
    simple: bool
    accuracy: Accuracy

    @property
    def labels(self) -> list[str]:
        return ["Pi"] if len(self.groups) == 1 else ["Pi1", "Pi2"][: len(self.groups)]

    def cautions(self, model: Accuracy) -> list[str]:
        """Reasons not to take the law at its word, given the accuracy of the full model."""
        found = []
        if self.accuracy.median_relative_error > max(2 * model.median_relative_error, 0.01):
            found.append("The law is only a sketch: the model, with every group, does far better.")
        if not model.r2 > 0.9 and model.median_relative_error > 0.02:
            found.append(
                "Much of the target is unexplained. The data may be few or noisy, or an input or "
                "a constant may be missing."
            )
        return found

    def __str__(self) -> str:
        factor = f"f({', '.join(self.labels)})"
        if len(self.coefficients) == 1:
            factor = f"{self.coefficients[0]:.5g}"
        elif self.coefficients:
            a, b = self.coefficients
            factor = f"({b:.4g}*Pi {'-' if a < 0 else '+'} {abs(a):.4g})"
        where = (
            f"{label} = {group}" for label, group in zip(self.labels, self.groups, strict=True)
        )
        return ", ".join([f"{symbol(self.target)} = {times(factor, self.scale)}", *where])


class Symbols:
    """Turns exponents over a layout's factors into named products, and evaluates those in SI."""

    def __init__(
        self,
        columns: Mapping[Hashable, Dimension],
        references: np.ndarray,
        constants: Constants,
        layout: Layout,
    ) -> None:
        self.layout, self.constants = layout, constants
        # A column that is negative throughout enters by its size.
        self.names = [
            n if r > 0 else f"abs({symbol(n)})" for n, r in zip(columns, references, strict=True)
        ]
        self.dimensions = list(columns.values())
        self.log_references = list(np.log(np.abs(references)))
        for norm in np.unique(layout.term_norm):
            self._add_norm(layout.terms[layout.term_norm == norm])

    def _add_norm(self, terms: np.ndarray) -> None:
        size = len(self.names)
        lead = next(int(t.argmax()) for t in terms if np.count_nonzero(t) == 1 and t.max() == 1)
        entries = []
        for term in terms:
            monomial = self.monomial(exact(term[:size]), self.dimensions[lead])
            weight = np.exp(self.log_references[lead] - self._log_reference(monomial))
            entries.append(
                str(monomial) if abs(weight - 1) < 1e-6 else times(f"{weight:.4g}", monomial)
            )
        self.names.append(f"{'norm' if len(entries) > 1 else 'abs'}({', '.join(entries)})")
        self.dimensions.append(self.dimensions[lead])
        self.log_references.append(self.log_references[lead])

    def monomial(self, exponents: Sequence[Fraction], dimension: Dimension) -> Monomial:
        """These powers of the factors, times the constants that bring them to ``dimension``."""
        lacking = dimension / rational.product(self.dimensions, exponents)
        available = [d for _, d in self.constants.values()]
        powers = next(rational.minimal_solutions(available, lacking))
        return Monomial.of([*self.names, *self.constants], [*exponents, *powers])

    def _log_reference(self, monomial: Monomial) -> float:
        logs = dict(zip(self.names, self.log_references, strict=True))
        logs.update((name, np.log(abs(value))) for name, (value, _) in self.constants.items())
        return sum(float(power) * logs[name] for name, power in monomial.powers)

    def evaluate(self, monomial: Monomial, relative: np.ndarray) -> np.ndarray:
        powers = np.array([monomial.exponents.get(name, 0) for name in self.names], float)
        logs = log_product(self.layout.log_factors(relative), powers[None])[:, 0]
        used = [j for j in self.layout.signed if powers[j]]
        signs = (np.sign(relative[:, used]) ** np.abs(powers[used])).prod(axis=1)
        return np.where(signs == 0, 0, signs * np.exp(logs + self._log_reference(monomial)))


def find_law(
    symbols: Symbols,
    relative: np.ndarray,
    target: np.ndarray,
    parities: Sequence[Parity],
    name: str,
    dimension: Dimension,
    reference: float,
) -> Law:
    """The law of relative training rows, whose target is ``reference`` times smaller than in SI."""
    layout = symbols.layout
    folded, signs = fold(relative, parities)
    found = reduce(layout.design(folded, signs * target), layout)
    accuracy = Accuracy.of(target, signs * found.held_out, found.kept)
    relative, target = relative[found.kept], target[found.kept]
    scale = symbols.monomial(
        with_signs(layout.exact(found.slope, scaled=True), parities), dimension
    )
    groups = []
    for index in found.indices:
        if isinstance(index, int):
            exponents = exact(
                np.eye(len(layout.scale))[layout.signed[index]] - layout.divisors[index]
            )
        else:
            exponents = layout.exact(index)
        groups.append(symbols.monomial(exponents, DIMENSIONLESS))

    scaled = target * reference / symbols.evaluate(scale, relative)
    coefficients: tuple[float, ...] = ()
    if not groups:
        coefficients = (float(np.median(scaled)),)
    elif found.straight:
        argument = symbols.evaluate(groups[0], relative)
        coefficients = tuple(line(argument, scaled, found.weights)[0].tolist())
    return Law(name, scale, tuple(groups), coefficients, found.simple, accuracy)
