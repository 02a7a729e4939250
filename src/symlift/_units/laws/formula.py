"""A closed formula, as SymPy, LaTeX and text."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from math import floor, log10
from typing import Any

import numpy as np

from symlift._dimensions.dimension import symbol
from symlift._units.laws.expression import Expression, for_print, latex_name


@dataclass(frozen=True)
class Formula:
    """A closed formula for the target, in SI units. ``str`` gives it with its standard errors.

    Attributes
    ----------
    target : str
        The name of the quantity that it gives.
    constants : dict
        The SI value of each known or hidden constant in it.
    error : float
        The median relative error on rows that took no part in finding or fitting it.
    length : float
        The nats that it takes to write it down, with each number to its precision.
    fits : bool
        Whether it explains the target, with an error of at most about twice the noise. A power law
        also fits if its error is under a tenth of its spread, and under ten times the noise.
    systematic : bool
        Whether its residuals show a pattern, so that it is an approximation at best.
    tied : bool
        Whether it describes the data about as well as the first formula of its list, and yet
        differs from that beyond the range of the data.
    doubts : tuple of str
        For the first formula of a list, the reasons why it may not be the true law although it
        fits. Quote it as a law only if there are none.
    """

    target: str
    _expression: Expression
    constants: dict[str, float]
    _errors: tuple[float, ...]
    error: float
    length: float
    fits: bool
    systematic: bool
    tied: bool = False
    doubts: tuple[str, ...] = ()

    @property
    def expression(self) -> Any:
        """The SymPy expression, whose symbols are named as the columns and constants."""
        return self._expression.sympy()

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each fitted number's name in ``str`` and ``latex``, with its value and standard error.

        The errors assume that the form is right and that the design points are independent.
        """
        taken = {*self._expression.names, self.target}
        names = (name for i in count(1) if (name := f"a{i}") not in taken)
        pairs = zip(self._expression.numbers, self._errors, strict=True)
        return dict(zip(names, pairs, strict=False))

    @property
    def latex(self) -> str:
        """The equation and its fitted numbers in LaTeX."""
        import sympy

        template = for_print(self.template())
        names = {s: latex_name(s.name) for s in template.free_symbols}
        parts = [f"{latex_name(self.target)} = {sympy.latex(template, symbol_names=names)}"]
        for name, pair in self.parameters.items():
            value, error, exponent = _to_error(*pair)
            both = rf"{value} \pm {error}"
            both = rf"({both}) \times 10^{{{exponent}}}" if exponent else both
            parts.append(f"{latex_name(name)} = {both}")
        return r",\quad ".join(parts)

    def template(self, name: Any = str) -> Any:
        """The SymPy expression with the symbols of ``parameters`` for its fitted numbers."""
        import sympy

        return self._expression.sympy([sympy.Symbol(name(p)) for p in self.parameters], name)

    def evaluate(self, values: Mapping[str, Any]) -> np.ndarray:
        """The target in SI, for a mapping from each column's name to its values in SI."""
        return self._expression.evaluate({**self.constants, **values})

    @property
    def numbers(self) -> list[str]:
        """Each fitted number with its standard error, as in ``a1 = 0.338 +/- 0.002``."""
        found = []
        for name, pair in self.parameters.items():
            value, error, exponent = _to_error(*pair)
            both = f"{value} +/- {error}"
            found.append(f"{name} = ({both})e{exponent}" if exponent else f"{name} = {both}")
        return found

    def __str__(self) -> str:
        right = str(self.template(symbol)).replace("**", "^")
        return ", ".join([f"{symbol(self.target)} = {right}", *self.numbers])


def _to_error(value: float, error: float) -> tuple[str, str, int]:
    """A value and its error to the error's second digit, and the power of ten taken out of both."""
    size = floor(log10(max(abs(value), error) or 1))
    exponent, error = size * (abs(size) > 3), max(error, 10.0 ** (size - 7))
    digits = max(1 + exponent - floor(log10(error)), 0)
    return f"{value / 10.0**exponent:.{digits}f}", f"{error / 10.0**exponent:.{digits}f}", exponent
