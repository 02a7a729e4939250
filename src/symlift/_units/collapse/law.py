"""The data collapse: the target as a scale times a function of at most two groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symlift._core.expression import Expression, add, fitted, multiply, variable
from symlift._dimensions.analysis import times
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension, Monomial, symbol
from symlift._units.collapse.parity import Parity, fold, with_signs
from symlift._units.collapse.reduction import line, reduce
from symlift._units.collapse.symbols import Symbols
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import exact, typical


@dataclass(frozen=True)
class Law:
    """``target = scale * f(*groups)``, a summary of the data. ``str`` gives the formula.

    Attributes
    ----------
    target : str
    scale : Monomial
    groups : tuple of Monomial
        The one or two dimensionless products that matter most, the one that varies most first;
        none for a pure power law.
    expression : Expression or None
        f, if it is a constant or a line in the one group, ``Pi``. Its ``sympy()`` converts it.
    simple : bool
        Whether the data support simple fractions for all the exponents.
    accuracy : Accuracy
        That of the law, with a smooth curve for f. The model itself uses every group.
    """

    target: str
    scale: Monomial
    groups: tuple[Monomial, ...]
    expression: Expression | None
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
        if not model.explains:
            found.append(
                "Much of the target is unexplained. The data may be few or noisy, or an input or "
                "a constant may be missing."
            )
        return found

    def __str__(self) -> str:
        factor = f"f({', '.join(self.labels)})"
        if self.expression and not self.groups:
            factor = f"{self.expression.value:.5g}"
        elif self.expression:
            a, b = (leaf.value for leaf in self.expression.parameters)
            factor = f"({b:.4g}*Pi {'-' if a < 0 else '+'} {abs(a):.4g})"
        where = (
            f"{label} = {group}" for label, group in zip(self.labels, self.groups, strict=True)
        )
        return ", ".join([f"{symbol(self.target)} = {times(factor, self.scale)}", *where])


def find_law(
    symbols: Symbols,
    relative: np.ndarray,
    target: np.ndarray,
    parities: Sequence[Parity],
    name: str,
    dimension: Dimension,
    reference: float,
    sizes: np.ndarray,
    sigma: np.ndarray | None = None,
) -> Law:
    """The law of relative training rows, whose target is ``reference`` times smaller than in SI.

    The accuracy is that of the target over ``sizes``, a plain scale that does not flatter the law.
    """
    scaling = symbols.scaling
    folded, signs = fold(relative, parities)
    found = reduce(scaling.design(folded, signs * target, sigma), scaling)
    scale = symbols.monomial(
        with_signs(scaling.exact(found.slope, scaled=True), parities), dimension
    )
    groups = []
    for index in found.indices:
        if isinstance(index, int):
            exponents = exact(
                np.eye(len(scaling.scale))[scaling.signed[index]] - scaling.divisors[index]
            )
        else:
            exponents = scaling.exact(index)
        groups.append(symbols.monomial(exponents, DIMENSIONLESS))

    groups.sort(key=lambda group: _variety(symbols.evaluate(group, relative)), reverse=True)

    accuracy = Accuracy.of(target, signs * found.held_out, found.kept, sizes if groups else None)
    relative, target = relative[found.kept], target[found.kept]
    scaled = target * reference / symbols.evaluate(scale, relative)
    expression = None
    if not groups:
        weights = None if sigma is None else found.weights**2
        level = np.median(scaled) if weights is None else np.average(scaled, weights=weights)
        expression = fitted(level)
    elif found.straight:
        argument = symbols.evaluate(groups[0], relative)
        a, b = map(fitted, line(argument, scaled, found.weights)[0])
        expression = add(a, multiply(b, variable("Pi")))
    return Law(name, scale, tuple(groups), expression, found.simple, accuracy)


def _variety(values: np.ndarray) -> float:
    """How much a group varies: its spread, less what lies in gaps between a few settings."""
    steps = np.diff(np.sort(np.log(values) if (values > 0).all() else values / typical(values)))
    return float(np.sqrt(steps).sum() ** 2)
