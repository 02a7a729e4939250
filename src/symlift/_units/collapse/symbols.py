"""Products of powers in the user's own names and in SI numbers."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from symlift._dimensions import rational
from symlift._dimensions.analysis import times
from symlift._dimensions.dimension import Dimension, Monomial, symbol
from symlift._units.constants.naming import Constants
from symlift._units.design.scaling import Scaling, exact, log_product


class Symbols:
    """Turns exponents over a scaling's factors into named products, and evaluates those in SI."""

    def __init__(
        self,
        columns: Mapping[Hashable, Dimension],
        references: np.ndarray,
        constants: Constants,
        scaling: Scaling,
    ) -> None:
        self.scaling, self.constants = scaling, constants
        # A column that is negative throughout enters by its size.
        self.names = [
            n if r > 0 else f"abs({symbol(n)})" for n, r in zip(columns, references, strict=True)
        ]
        self.dimensions = list(columns.values())
        self.log_references = list(np.log(np.abs(references)))
        for norm in np.unique(scaling.term_norm):
            self._add_norm(scaling.terms[scaling.term_norm == norm])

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
        logs = log_product(self.scaling.log_factors(relative), powers[None])[:, 0]
        used = [j for j in self.scaling.signed if powers[j]]
        signs = (np.sign(relative[:, used]) ** np.abs(powers[used])).prod(axis=1)
        return np.where(signs == 0, 0, signs * np.exp(logs + self._log_reference(monomial)))
