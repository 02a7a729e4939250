"""A closed formula with its fitted numbers, as SymPy, LaTeX and text."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError
from symlift._core.expression import Expression, variable
from symlift._units.formulas.printing import LATEX, TEXT, FittedNumber, Style
from symlift._units.formulas.solver.least_squares import linearise
from symlift._units.formulas.solver.tape import Tape


@dataclass(frozen=True)
class Formula:
    """A closed formula for the target. ``str`` gives it in the user's units, with its errors.

    Attributes
    ----------
    target : str
        The name of the quantity that it gives.
    tree : Expression
        The formula in SI.
    estimates : dict of FittedNumber
        Each fitted number in the user's units. One that was fitted for each source is there once
        for each, as ``a[run 1]``, and ``tree`` holds the mean.
    constants : dict
        The SI value of each known or hidden constant in it.
    covariance : tuple of tuples or None
        That of the ``estimates``, in SI. None in a file of format version 2.
    error : float
        The median relative error of a row, when its design point is left out of the fit.
    fits : bool
        Whether it explains the target, with an error of at most about twice the noise. A power law
        also fits if its error is under a tenth of its spread, and under ten times the noise.
    systematic : bool
        Whether its residuals show a pattern, so that it is an approximation at best.
    doubts : tuple of str
        For the first formula of a list, the reasons why it may not be the true law although it
        fits. Quote it as a law only if there are none.
    chi_square : float or None
        The sum of the squared residuals over their error bars, or None without error bars.
    degrees_of_freedom : int or None
        The rows, less the numbers that they fix. None in a file of format version 2.
    inseparable : tuple of tuples of str
        Sets of parameters of which the data fix only a combination.
    length : float or None
        The nats that it takes to write it down, with each number to its precision. None for the
        user's own formula.
    tied : bool
        Whether it describes the data about as well as the first formula of its list, and yet
        differs from that beyond the range of the data.
    decisive : dict
        For a formula that is ``tied``, the SI value of each column at which a new measurement would
        tell it from the first.
    readings : dict
        How a column enters, where its numbers as they were written would give another result: as
        an absolute temperature, in radians or as a fraction.

    Examples
    --------
    >>> from symlift import UnitsRegressor
    >>> model = UnitsRegressor({"x": "cm"}, "N", formula="k*x")
    >>> hooke = model.fit({"x": [1, 2, 3]}, [2.1, 3.9, 6.0], sigma=0.1).formulas_[0]
    >>> print(hooke)
    y = k*x, k = 1.99(3) N/cm
    >>> round(hooke.chi_square, 2), hooke.degrees_of_freedom
    (1.93, 2)
    """

    target: str
    tree: Expression
    estimates: dict[str, FittedNumber]
    constants: dict[str, float]
    covariance: tuple[tuple[float, ...], ...] | None
    error: float
    fits: bool
    systematic: bool
    doubts: tuple[str, ...] = ()
    chi_square: float | None = None
    degrees_of_freedom: int | None = None
    inseparable: tuple[tuple[str, ...], ...] = ()
    length: float | None = None
    tied: bool = False
    decisive: dict[str, float] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)

    @property
    def given(self) -> bool:
        """Whether this is the user's own formula."""
        return self.length is None

    @property
    def expression(self) -> Any:
        """The SymPy expression in SI, whose symbols are named as the columns and constants."""
        return self.tree.sympy()

    def template(self) -> Any:
        """The SymPy expression with the symbols of ``parameters`` for its fitted numbers."""
        return self.tree.mapped("fitted", lambda leaf: variable(leaf.name)).sympy()

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Each fitted number's value and standard error, in SI.

        The errors assume that the form is right and that the design points are independent.
        """
        pairs = self.estimates.items()
        return {name: (e.unit.to_si(e.value), e.error * e.unit.scale) for name, e in pairs}

    @property
    def correlations(self) -> pd.DataFrame | None:
        """Those of the fitted numbers' errors. None in a file of format version 2."""
        if self.covariance is None:
            return None
        names = list(self.estimates)
        covariance = np.reshape(self.covariance, (len(names), len(names)))
        errors = np.sqrt(covariance.diagonal())
        errors[[np.isinf(estimate.error) for estimate in self.estimates.values()]] = np.nan
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(covariance / errors / errors[:, None], names, names)

    @property
    def numbers(self) -> list[str]:
        """Each fitted number with its error and its unit, as in ``tau = 1.30(2) s``."""
        return [f"{name} = {estimate}" for name, estimate in self.estimates.items()]

    @property
    def latex(self) -> str:
        """The equation and its fitted numbers in LaTeX."""
        return r",\quad ".join(equations(self, LATEX))

    def __str__(self) -> str:
        readings = [f"{TEXT.name(name)} {how}" for name, how in self.readings.items()]
        return ", ".join(equations(self, TEXT)) + f" (with {', '.join(readings)})" * bool(readings)

    def evaluate(self, values: Mapping[str, Any], source: Hashable = None) -> np.ndarray:
        """The target in SI.

        Parameters
        ----------
        values : mapping
            Each column's values in SI, by its name.
        source : label, optional
            Whose parameters to use, if some were fitted for each source. By default, their means.
        """
        return self._of_source(source)[0].evaluate({**self.constants, **values})

    def standard_error(self, values: Mapping[str, Any], source: Hashable = None) -> np.ndarray:
        """That of ``evaluate``, from the errors of the fitted numbers and their correlations.

        Parameters
        ----------
        values, source
            As for ``evaluate``. With no source, the spread between the sources is included.
        """
        if self.covariance is None:
            raise InputError("A file of format version 2 holds no correlations. Fit it again.")
        tree, shares = self._of_source(source)
        columns = {
            name: np.ravel(v).astype(float)
            for name, v in {**self.constants, **values}.items()
            if name in tree.variables
        }
        n_rows = max((np.size(v) for v in values.values()), default=1)
        with np.errstate(all="ignore"):
            tape = Tape(tree, columns, n_rows)
            jacobian = linearise(tape, tape.start)[1]
        numbers = np.array([value for value, _ in self.parameters.values()])
        covariance = shares @ np.reshape(self.covariance, (len(numbers),) * 2) @ shares.T
        for j, row in enumerate(shares):
            covariance[j, j] += np.var(numbers[row > 0], ddof=1) if row.max() < 1 else 0
        return np.sqrt(np.vecdot(jacobian @ covariance, jacobian).clip(0))

    def _of_source(self, source: Hashable) -> tuple[Expression, np.ndarray]:
        """The tree for a source, and the share of each estimate in each of its parameters."""
        names, numbers, shares = list(self.estimates), [], []
        for leaf in self.tree.parameters:
            own = [name == leaf.name or name.startswith(f"{leaf.name}[") for name in names]
            if leaf.name not in names and source is not None:
                if (name := of_source(leaf.name, source)) not in names:
                    known = ", ".join(compress(names, own))
                    raise InputError(
                        f"The formula was not fitted to a source {source!r}. It has {known:.300}."
                    )
                own = [other == name for other in names]
                leaf = leaf._replace(value=self.parameters[name][0])
            numbers.append(leaf.value)
            shares.append(np.array(own) / sum(own))
        return self.tree.with_numbers(numbers), np.reshape(shares, (len(numbers), len(names)))


def of_source(parameter: str, label: Hashable) -> str:
    """The name of a parameter's value for one source. Run 1 and run 1.0 are the same."""
    return f"{parameter}[{label:.15g}]" if isinstance(label, float) else f"{parameter}[{label}]"


def equations(formula: Formula, style: Style) -> list[str]:
    """A found formula holds its numbers. The user's own keeps their names, and they follow."""
    estimates, given = formula.estimates, formula.given
    sides = [(formula.target, style.write(formula.tree, None if given else estimates))]
    sides += [(name, style.quantity(estimate)) for name, estimate in estimates.items()] * given
    return [style.name(name) + style.equals + value for name, value in sides]
