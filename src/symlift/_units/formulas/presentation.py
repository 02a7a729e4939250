"""A found formula as a scientist would write it: with scales and centres, not rates and offsets.

Every rule keeps the values and the count of the fitted numbers.
"""

import math
from collections.abc import Collection
from itertools import count

import numpy as np

from symlift._core.expression import (
    MINUS_ONE,
    ONE,
    Expression,
    add,
    call,
    fitted,
    multiply,
    power,
)
from symlift._units.formulas.search.grammar import (
    FUNCTION_LENGTHS,
    base_and_power,
    scaled,
    spelled_out,
    split,
    terms_of,
)


def presented(tree: Expression, sized: Collection[str], taken: Collection[str]) -> Expression:
    """A tree in normal form for print. Its numbers are positive, and named a1, a2 and so on.

    The ``sized`` variables have units, and the names that are ``taken`` are not used.
    """
    names = (name for i in count(1) if (name := f"a{i}") not in taken)
    shown = spelled_out(_Presenter(sized).sum(tree, ""))
    return shown.mapped("fitted", lambda leaf: leaf._replace(name=next(names)))


def _signed(value: float, *factors: Expression) -> Expression:
    return multiply(*[MINUS_ONE] * bool(value < 0), *factors)


def _from(centre: float, x: Expression) -> Expression:
    return add(x, _signed(-centre, fitted(abs(centre))))


def _over(node: Expression, scale: float) -> Expression:
    return multiply(node, power(fitted(abs(scale)), -1))


class _Presenter:
    def __init__(self, sized: Collection[str]) -> None:
        self.sized = sized

    def line(self, node: Expression) -> tuple[Expression, float, Expression] | None:
        """The offset, rate and variable of d + c·x, where c is fitted and x has a unit."""
        *offset, last = terms_of(node)
        rate, (x, *more) = split(last)[0], split(last)[1] or (ONE,)
        lone = rate.head == "fitted" and rate.value and x.name in self.sized and not more
        if not lone or len(offset) > 1 or (offset and split(offset[0])[1]):
            return None
        return offset[0] if offset else Expression("exact"), rate.value, x

    def sum(self, node: Expression, within: str) -> Expression:
        """``within`` is the function whose argument this is, "+" in a bracket, or else empty."""
        if within in ("sin", "cos"):  # as in ωt + φ
            return add(*(self.term(term, "") for term in reversed(terms_of(node))))
        if within not in ("", "+") and (line := self.line(node)) and line[0].head == "fitted":
            return self.centred(line[0].value, *line[1:])
        terms = sorted(terms_of(node), key=lambda term: split(term)[0].value < 0)
        if within == "+" and any(map(self.has_a_unit, terms)):
            within = ""  # a ratio such as (x/a)ⁿ is a pure number, and cannot stand beside it
        return add(*(self.term(term, within) for term in terms))

    def has_a_unit(self, term: Expression) -> bool:
        """Whether a term is a power of a sized variable, and no fitted number cancels its unit."""
        number, factors = split(term)
        bases = (base_and_power(factor)[0].name for factor in factors)
        return number.head == "exact" and any(name in self.sized for name in bases)

    def centred(self, offset: float, rate: float, x: Expression) -> Expression:
        return _signed(rate, _over(_from(-offset / rate, x), 1 / rate))

    def term(self, node: Expression, within: str) -> Expression:
        number, factors = split(node)
        if number.head == "exact":
            return multiply(*[number] * (number != ONE or not factors), *map(self.factor, factors))
        size = number.value
        if within and size and len(factors) == 1 and (whole := self.with_scale(size, factors[0])):
            return _signed(size, whole)
        shown = []
        for factor in factors:
            base, p = base_and_power(factor)
            line = self.line(base) if base.head == "+" and p.head == "exact" else None
            if line and p.value % 1 == 0 and line[0].value * line[1] < 0 and p != ONE:
                size *= line[1] ** p.value  # a zero or a pole, as in 1/(x − x₀)
                shown.append(power(_from(-line[0].value / line[1], line[2]), p))
            elif size < 0 and p == ONE and any(split(t)[0].value < 0 for t in terms_of(base)):
                size = -size  # a·(u − 1), and not −a·(1 − u)
                shown.append(self.factor(scaled(base, MINUS_ONE)))
            elif base.head == "exp" and (peak := self.peak(base.args[0])):
                size *= np.exp(peak[0])
                shown.append(call("exp", peak[1]))
            else:
                shown.append(self.factor(factor))
        return _signed(size, fitted(abs(size)), *shown)

    def peak(self, node: Expression) -> tuple[float, Expression] | None:
        """b·x − c·x² by completing the square: its greatest value, and −((x − x₀)/s)²."""
        if len(terms := terms_of(node)) != 2:
            return None
        (square, squared), line = split(terms[0]), self.line(terms[1])
        if (
            not line
            or squared != (power(line[2], 2),)
            or square.head != "fitted"
            or square.value >= 0
        ):
            return None
        centre = -line[1] / (2 * square.value)
        shifted = _over(_from(centre, line[2]), (-square.value) ** -0.5)
        return centre * line[1] / 2, multiply(MINUS_ONE, power(shifted, 2))

    def with_scale(self, size: float, factor: Expression) -> Expression | None:
        """|size| · factor, with the number as a scale or a shift of the variable."""
        base, p = base_and_power(factor)
        if base.head == "exp" and (line := self.line(base.args[0])):
            return call("exp", self.centred(math.log(abs(size)), *line[1:]))
        if abs(p.value) < 0.1 or not 1e-100 < abs(size) ** 0.1 < 1e100:
            return None
        if base.name in self.sized:
            scale = abs(size) ** (-1 / p.value)
            ratio = _over(base, scale) if p.value > 0 else multiply(fitted(scale), power(base, -1))
            return power(ratio, p._replace(value=abs(p.value)))
        if (
            base.head == "+"
            and p.head == "exact"
            and p.value % 2 == 0
            and (line := self.line(base))
        ):
            offset, rate, x = line
            scale = abs(size) ** (-1 / p.value) / rate
            return power(_over(_from(-offset.value / rate, x), scale), p)
        return None

    def factor(self, node: Expression) -> Expression:
        base, p = base_and_power(node)
        if base.head in FUNCTION_LENGTHS:
            base = call(base.head, self.sum(base.args[0], base.head))
        elif base.head == "+":
            base = self.sum(base, "+")
        return power(base, p)
