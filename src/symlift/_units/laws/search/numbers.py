"""The numbers of a formula: fitted ones, and the simple ones to which they may be rounded."""

from fractions import Fraction
from functools import cache
from itertools import product
from math import log, pi
from typing import NamedTuple

import numpy as np

# Further nats for any number less plain than 3, because there are so many that one is often near by
# chance. With these, one arbitrary coefficient in fifty is taken for the likes of 2√2.
_EXPONENT_HURDLE, _COEFFICIENT_HURDLE = 2.0, 3.5


class Number(NamedTuple):
    """A fitted number, or if ``exact`` is (r, s, k) the number r·√s·πᵏ, of ``length`` nats."""

    value: float
    exact: tuple[Fraction, int, Fraction] | None = None
    length: float = 0.0

    def __neg__(self) -> "Number":
        if self.exact is None:
            return Number(-self.value)
        return Number(-self.value, (-self.exact[0], *self.exact[1:]), self.length)


def exactly(ratio: Fraction | float, root: int = 1, pi_power: Fraction | float = 0) -> Number:
    ratio, pi_power = Fraction(ratio), Fraction(pi_power)
    length = 1.5 * log(max(abs(ratio.numerator), 1) * ratio.denominator * root)
    length += 2 * (root > 1 or pi_power.denominator > 1) + bool(pi_power) * (1.5 + abs(pi_power))
    value = float(ratio) * root**0.5 * pi ** float(pi_power)
    return Number(value, (ratio, root, pi_power), float(length))


ZERO, ONE = exactly(0), exactly(1)


class Choices(NamedTuple):
    numbers: list[Number]
    values: np.ndarray
    lengths: np.ndarray


@cache
def simple_numbers(exponent: bool) -> Choices:
    """What an exponent, or else a coefficient, may be rounded to."""
    if exponent:
        ratios = {Fraction(p, q) for q in range(1, 6) for p in range(1, 13 if q < 3 else 2 * q)}
        sizes = [exactly(ratio) for ratio in sorted(ratios)]
    else:
        whole = (1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16, 24, 32, 64)
        ratios = {Fraction(p, q) for p, q in product(whole, whole) if min(p, q) <= 5}
        halves = (0, 1, -1, 2, -2, 4, -4, 6, -6, 8, -8)
        sizes = [
            exactly(ratio, root, Fraction(half, 2))
            for ratio, root, half in product(sorted(ratios), (1, 2, 3), halves)
            if root == 1 or abs(half) <= 2
        ]
        sizes = [number for number in sizes if number.length < 12]
    extra = _EXPONENT_HURDLE if exponent else _COEFFICIENT_HURDLE
    sizes = [n._replace(length=n.length + extra * (n.length > 2)) for n in sizes]
    numbers = [ZERO, *sizes, *(-number for number in sizes)]
    return Choices(numbers, *np.array([(n.value, n.length) for n in numbers]).T)
