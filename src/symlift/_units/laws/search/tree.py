"""A formula as a tree in which every sum has one dimension and every function a pure number.

    term   = coefficient · product of powers of the variables · factor · factor …
    factor = function(term + term + …) ^ power

Powers act on absolute values, and a flag restores the sign, so a power can be fitted like any
other number.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symlift._units.design.lattice import lengths
from symlift._units.design.scaling import log_product
from symlift._units.laws.search.numbers import ONE, ZERO, Number

# Each function, and the nats that it takes to name it. "" stands for plain brackets.
FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "": (lambda x: x, 0.5),
    "exp": (np.exp, 2.5),
    "log": (np.log, 3.0),
    "sin": (np.sin, 3.0),
    "cos": (np.cos, 3.0),
    "tanh": (np.tanh, 4.0),
    "cosh": (np.cosh, 4.5),
    "sinh": (np.sinh, 4.5),
    "asin": (lambda x: np.arcsin(x.clip(-1, 1)), 4.5),
    "acos": (lambda x: np.arccos(x.clip(-1, 1)), 4.5),
    "atan": (np.arctan, 4.5),
}
_TERM_LENGTH = 1.5  # for each term of a sum after the first


class Product(NamedTuple):
    """Powers of the variables' absolute values, times the signs of the ``odd`` variables."""

    powers: tuple[float, ...]
    odd: frozenset[int] = frozenset()

    def times(self, other: "Product", power: float = 1, odd: bool = True) -> "Product":
        pairs = zip(self.powers, other.powers, strict=True)
        powers = tuple(round(a + power * b, 12) + 0.0 for a, b in pairs)
        return Product(powers, self.odd ^ other.odd if odd else self.odd)


class Term(NamedTuple):
    coefficient: Number
    product: Product
    factors: "tuple[Factor, ...]" = ()


class Factor(NamedTuple):
    function: str
    terms: tuple[Term, ...]
    power: Number = ONE
    odd: bool = True  # whether the sign of the function's value is kept

    @property
    def is_product(self) -> bool:
        """Whether this is just a product of the variables, raised to a power."""
        return not self.function and len(self.terms) == 1


@dataclass(frozen=True)
class Table:
    """The values of the variables in SI, ``(n, variables)``."""

    values: np.ndarray
    signed: frozenset[int]  # the variables that are negative somewhere
    _known: dict[Product, np.ndarray] = field(default_factory=dict)

    def rows(self, chosen: np.ndarray) -> "Table":
        return Table(self.values[chosen], self.signed)

    @property
    def one(self) -> Product:
        return Product((0.0,) * self.values.shape[1])

    def product(self, powers: np.ndarray) -> Product:
        """The product in which whole powers have their usual sign."""
        odd = frozenset(j for j in self.signed if powers[j] % 2 == 1)
        return Product(tuple((powers.round(12) + 0.0).tolist()), odd)

    def columns(self, products: Sequence[Product]) -> np.ndarray:
        """The values of many products: ``(n, products)``."""
        powers = np.reshape([p.powers for p in products], (-1, self.values.shape[1]))
        values = np.exp(log_product(np.log(np.abs(self.values)), powers))
        for j in self.signed:
            values[:, [j in p.odd for p in products]] *= np.sign(self.values[:, [j]])
        return values

    def __getitem__(self, product: Product) -> np.ndarray:
        if product not in self._known:
            self._known[product] = self.columns([product])[:, 0]
        return self._known[product]


def evaluate(term: Term, table: Table, free: Iterator[Any] | None = None) -> np.ndarray:
    """The term in each row. ``free`` replaces the fitted numbers, and may hold columns of them."""
    number = term.coefficient
    value = table[term.product] * (number.value if number.exact or not free else next(free))
    for factor in term.factors:
        value = value * evaluate_factor(factor, table, free)
    return value


def evaluate_factor(factor: Factor, table: Table, free: Iterator[Any] | None = None) -> np.ndarray:
    inside = evaluate(factor.terms[0], table, free)
    for term in factor.terms[1:]:
        inside = inside + evaluate(term, table, free)
    base, number = FUNCTIONS[factor.function][0](inside), factor.power
    if number.exact and number.value == 1 and factor.odd:
        return base
    size = np.abs(base) ** (number.value if number.exact or not free else next(free))
    return size * np.sign(base) if factor.odd else size


class Slot(NamedTuple):
    """A fitted number. ``product`` is what it multiplies, or None if it is an exponent."""

    value: float
    product: Product | None


def slots(term: Term) -> list[Slot]:
    """The fitted numbers, in the order in which ``evaluate`` and ``refill`` take them."""
    found = [] if term.coefficient.exact else [Slot(term.coefficient.value, term.product)]
    for factor in term.factors:
        for inner in factor.terms:
            found += slots(inner)
        if not factor.power.exact:
            found.append(Slot(factor.power.value, None))
    return found


def refill(term: Term, numbers: Iterator[Number]) -> Term:
    """The same tree with other numbers in the place of its fitted ones."""
    coefficient = term.coefficient if term.coefficient.exact else next(numbers)
    factors = []
    for factor in term.factors:
        terms = tuple([refill(inner, numbers) for inner in factor.terms])
        power = factor.power if factor.power.exact else next(numbers)
        factors.append(Factor(factor.function, terms, power, factor.odd))
    return Term(coefficient, term.product, tuple(factors))


@lru_cache(maxsize=4096)
def product_length(product: Product) -> float:
    unusual = sum(product.powers[j] % 2 != 1 for j in product.odd)
    return float(lengths(np.array(product.powers))) + 2 * unusual


def length(term: Term) -> float:
    """The nats that it takes to write the term down, but for its fitted numbers."""
    own = term.coefficient.length + product_length(term.product)
    return own + sum(map(factor_length, term.factors))


def factor_length(factor: Factor) -> float:
    inside = sum(map(length, factor.terms)) + _TERM_LENGTH * (len(factor.terms) - 1)
    return FUNCTIONS[factor.function][1] + inside + factor.power.length


def tidy(term: Term) -> Term:
    """The same value in a shorter form: without zeros, and with common factors taken out."""
    product, factors = term.product, []
    for factor in term.factors:
        kept = [tidy(inner) for inner in factor.terms if inner.coefficient != ZERO]
        factor = factor._replace(terms=tuple(kept) or factor.terms)
        first, power = factor.terms[0], factor.power
        if (
            factor.is_product
            and not power.exact
            and power.value < 0
            and first.coefficient == ONE
            and not first.factors
        ):
            inverse = Term(
                ONE, Product(tuple(0.0 - p for p in first.product.powers), first.product.odd)
            )
            factors.append(Factor("", (inverse,), -power, factor.odd))
        elif factor.function or not power.exact:
            factors += [factor] * (power != ZERO)
        elif len(factor.terms) == 1 and first.coefficient == ONE and not first.factors:
            product = product.times(first.product, power.value, factor.odd)
        elif len(factor.terms) == 1 and first.coefficient == ONE == power and factor.odd:
            product = product.times(first.product)
            factors += first.factors
        elif power.value:
            product, factor = _without_common_factor(product, factor)
            factors.append(factor)
    return Term(term.coefficient, product, tuple(factors))


def _without_common_factor(outside: Product, factor: Factor) -> tuple[Product, Factor]:
    """Move a product between a bracket and the outside, so that both together are shortest."""
    products = [term.product for term in factor.terms]
    least = tuple(map(min, zip(*(p.powers for p in products), strict=True)))
    signed = frozenset().union(*(p.odd for p in products))
    shared = Product(least, frozenset(j for j in signed if least[j] % 2 == 1))

    def moved(common: Product) -> tuple[Product, list[Product]]:
        inside = [p.times(common, -1) for p in products]
        return outside.times(common, factor.power.value, factor.odd), inside

    options = [(outside, products), *map(moved, [shared, *products])]
    best = min(options, key=lambda o: round(sum(map(product_length, [o[0], *o[1]])), 6))
    terms = (t._replace(product=p) for t, p in zip(factor.terms, best[1], strict=True))
    return best[0], factor._replace(terms=tuple(terms))
