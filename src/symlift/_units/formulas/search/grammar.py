"""The grammar of the search, as a normal form of expressions, and what each takes to write.

    sum    = term + term + …
    term   = number · factor · factor …
    factor = variable ^ power  |  (sum) ^ power  |  function(sum) ^ power

The terms of a sum have one dimension. A function, and a power that is fitted, take a pure number.
Lengths are in nats: minus the logarithm of a prior probability.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from symlift._core.expression import (
    MINUS_ONE,
    ONE,
    PI,
    ZERO,
    Expression,
    add,
    call,
    exact,
    fitted,
    multiply,
    power,
)
from symlift._units.design.lattice import lengths

# The prior was calibrated on laws of benchmarks/units_random_laws.py, drawn with another seed than
# the published one. First the nats that name each function, fewer for those that laws often hold.
FUNCTION_LENGTHS = {
    **{"exp": 2.2, "log": 2.7, "sin": 2.7, "cos": 2.7, "tanh": 3.5},
    **dict.fromkeys(("cosh", "sinh", "atan", "asin", "acos"), 4.0),
    **dict.fromkeys(("Abs", "sign"), 2.0),
}
_PART = 1.5  # nats for a bracket, and for each term of a sum after the first
_FACTOR = 1.0  # for each other choice that makes a law less plain, as ``length`` lists them
_STAND_IN = 3.5  # for what mostly serves to bend a curve, in place of a fitted number
_PARITIES = {"cos": 1, "cosh": 1, "sin": -1, "sinh": -1, "tanh": -1, "atan": -1, "asin": -1}

Powers = dict[Expression, float]


def terms_of(node: Expression) -> tuple[Expression, ...]:
    return node.args if node.head == "+" else (node,)


def split(term: Expression) -> tuple[Expression, tuple[Expression, ...]]:
    """A term's number, and its factors."""
    factors = term.args if term.head == "*" else (term,)
    return (factors[0], factors[1:]) if is_number(factors[0]) else (ONE, factors)


def base_and_power(factor: Expression) -> tuple[Expression, Expression]:
    return (factor.args[0], factor.args[1]) if factor.head == "^" else (factor, ONE)


def is_number(node: Expression) -> bool:
    return node.head in ("exact", "fitted")


def shape(tree: Expression) -> Expression:
    """The tree without the values of its fitted numbers."""
    return tree.mapped("fitted", lambda _: Expression("fitted"))


def monomial(powers: Mapping[Expression, float], exponent: float = 1) -> Expression:
    return multiply(*(power(base, p * exponent) for base, p in powers.items() if p))


def like(node: Expression) -> Powers:
    """Powers of variables whose product has the dimension of the node."""
    if node.head == "variable":
        return {node: 1.0}
    if node.head in ("+", "Abs"):
        return like(node.args[0])
    found: Powers = defaultdict(float)
    if node.head == "^" and node.args[1].head == "exact":
        found.update((base, p * node.args[1].value) for base, p in like(node.args[0]).items())
    for factor in node.args if node.head == "*" else ():
        for base, p in like(factor).items():
            found[base] += p
    return found


def simplified(node: Expression) -> Expression:
    """The same values in normal form, with no fitted number that only repeats another."""
    if not node.args:
        return node
    args = [simplified(arg) for arg in node.args]
    if node.head in ("*", "^"):
        return _term([Expression(node.head, tuple(args))])
    args = [*map(_opened, args)]
    return _sum(args) if node.head == "+" else _function(node.head, args[0])


def _opened(node: Expression) -> Expression:
    """A number times a bracket, multiplied out."""
    number, factors = split(node)
    lone = number != ONE and len(factors) == 1 and factors[0].head == "+"
    return scaled(factors[0], number) if lone else node


def scaled(node: Expression, factor: Expression) -> Expression:
    """A sum in normal form with each of its terms times ``factor``."""
    return _sum(_term([factor, term]) for term in terms_of(node))


def _number(value: float, *sources: Expression) -> Expression:
    return fitted(value) if any(s.head == "fitted" for s in sources) else exact(value)


def _sum(parts: Iterable[Expression]) -> Expression:
    numbers: dict[tuple[Expression, ...], Expression] = {}
    for term in (term for part in parts for term in terms_of(part)):
        number, factors = split(term)
        if other := numbers.get(factors):
            number = _number(number.value + other.value, number, other)
        numbers[factors] = number
    kept = sorted(factors for factors in numbers if numbers[factors] != ZERO)
    return add(*(multiply(*[numbers[f]] * (numbers[f] != ONE), *f) for f in kept))


def _function(name: str, argument: Expression) -> Expression:
    if is_number(argument):
        return _number(float(call(name, argument).evaluate({})), argument)
    terms = terms_of(argument)
    if name in _PARITIES and split(terms[-1])[0].value < 0:
        return _term([exact(_PARITIES[name]), _function(name, scaled(argument, MINUS_ONE))])
    factors = split(argument)[1]
    if name in ("Abs", "sign") and split(argument)[0] != ONE:
        number = split(argument)[0]
        outside = (
            exact(np.sign(number.value)) if name == "sign" else _number(abs(number.value), number)
        )
        return multiply(outside, call(name, multiply(*factors)))
    if name == "log" and factors and all(base_and_power(f)[1].value < 0 for f in factors):
        return multiply(MINUS_ONE, call(name, _term([power(argument, -1)])))
    if name in ("sin", "cos") and terms[0].head == "fitted":
        half_turns = round(terms[0].value / math.pi) if abs(terms[0].value) < 1e9 else 0
        argument = add(fitted(terms[0].value - half_turns * math.pi), *terms[1:])
        return multiply(*[MINUS_ONE] * (half_turns % 2), call(name, argument))
    return _term([call(name, argument)]) if name == "exp" else call(name, argument)


class _Collector:
    """Gathers the factors of one term."""

    def __init__(self) -> None:
        self.number = ONE
        self.powers: dict[Expression, float] = defaultdict(float)
        self.loose: dict[Expression, float] = defaultdict(float)  # powers that are fitted
        self.flips: dict[Expression, int] = defaultdict(int)  # how often a base's sign is undone
        self.exponents: list[Expression] = []  # the terms under exp

    def take(self, node: Expression, exponent: Expression = ONE) -> None:
        head, p = node.head, exponent.value
        if head in ("exact", "fitted"):
            value = self.number.value * np.float64(node.value) ** p
            self.number = _number(value, self.number, node, exponent)
        elif head == "*" and self._distributes(node, exponent):
            for factor in node.args:
                self.take(factor, exponent)
        elif head == "^" and (p % 1 == 0 or node.args[1].value % 2 or _is_positive(node)):
            self.take(node.args[0], _number(p * node.args[1].value, exponent, node.args[1]))
        elif head == "^":  # an even power has lost its base's sign
            self.take(call("Abs", node.args[0]), _number(p * node.args[1].value, exponent))
        elif head == "exp":
            argument = node.args[0]
            self.exponents.append(argument if exponent == ONE else scaled(argument, exponent))
        elif exponent.head == "fitted":
            self.loose[self._with_unit_term(node, exponent) if head == "+" else node] += p
        elif head in ("Abs", "sign") and p % 1 == 0:
            self.powers[node.args[0]] += p * (head == "Abs")
            self.flips[node.args[0]] += int(p)
        elif head == "+":
            self._take_bracket(node, p)
        else:
            self.powers[node] += p

    def _distributes(self, node: Expression, exponent: Expression) -> bool:
        """Whether each factor may take the power. A fitted one stays on the whole pure number."""
        if exponent.head == "fitted":
            return False
        number, factors = split(node)
        # If all factors but one are positive, so is that one, or the root has no value anyway.
        doubtful = sum(not _is_positive(factor) for factor in factors)
        return exponent.value % 1 == 0 or (number.value > 0 and doubtful <= 1)

    def _with_unit_term(self, node: Expression, exponent: Expression) -> Expression:
        """A bracket in which one number is 1 or −1. The term's own number takes the rest."""
        numbers = [split(term)[0] for term in node.args]
        whole = exponent.head == "exact" and exponent.value % 1 == 0
        if numbers[0].value and all(number.head == "fitted" for number in numbers):
            size = numbers[0].value if whole else abs(numbers[0].value)
            self.take(fitted(size), exponent)
            return with_unit_term(node, 0, size)
        if whole and all(number.value < 0 for number in numbers):
            self.take(MINUS_ONE, exponent)
            return scaled(node, MINUS_ONE)
        return node

    def _take_bracket(self, node: Expression, p: float) -> None:
        node = self._with_unit_term(node, exact(p))
        common = _common_factor(node, self.powers, p)
        for base, q in common.items():
            self.powers[base] += q * p
        self.powers[scaled(node, monomial(common, -1)) if common else node] += p


def with_unit_term(node: Expression, position: int, size: float) -> Expression:
    """A sum over ``size``, which is plus or minus the number of one of its terms."""
    terms = []
    for i, term in enumerate(node.args):
        number, factors = split(term)
        number = exact(number.value / size) if i == position else fitted(number.value / size)
        terms.append(multiply(*[number] * (number != ONE), *factors))
    return add(*terms)


def _common_factor(node: Expression, outside: Powers, p: float) -> Powers:
    """The product to move out of a bracket, so that it and what is outside are shortest."""
    inside = [
        {b: e.value for b, e in map(base_and_power, split(term)[1]) if _is_plain(b, e)}
        for term in node.args
    ]
    bases = sorted({base for powers in inside for base in powers})
    if not bases or (len(bases) == 1 and not inside[0] and bases[0] not in outside):
        return {}
    rows = np.array([[powers.get(base, 0.0) for base in bases] for powers in inside])
    options = np.vstack([0 * rows[0], rows.min(axis=0), rows])
    beside = np.array([outside.get(base, 0.0) for base in bases])
    total = lengths(rows - options[:, None]).sum(axis=1) + lengths(beside + p * options)
    return {
        b: q for b, q in zip(bases, options[total.round(6).argmin()].tolist(), strict=True) if q
    }


def _is_positive(factor: Expression) -> bool:
    """A variable counts, because one that changes sign takes its roots through ``Abs``."""
    return base_and_power(factor)[0].head in ("variable", "exp", "Abs")


def _is_plain(base: Expression, exponent: Expression) -> bool:
    return base.head == "variable" and exponent.head == "exact"


def _term(parts: list[Expression]) -> Expression:
    found = _Collector()
    flat = [factor for part in parts for factor in (part.args if part.head == "*" else (part,))]
    for factor in sorted(flat, key=lambda factor: base_and_power(factor)[0].head == "+"):
        found.take(*base_and_power(factor))
    factors = []
    if found.exponents:
        under = terms_of(_sum(found.exponents))
        if is_number(under[0]):
            found.take(_function("exp", under[0]))
            under = under[1:]
        factors += [call("exp", add(*under))] if under else []
    for base, p in found.loose.items():
        number, rest = split(base)
        if number.value > 0 and number != ONE:
            found.take(number, fitted(p))
            base = multiply(*rest)
        if not found.flips[base] % 2:
            p += found.powers.pop(base, 0)
        factors.append(power(base, fitted(p)))
    for base, p in found.powers.items():
        p = round(p, 12)
        if found.flips[base] % 2:
            factors.append(call("Abs" if p >= 1 else "sign", base))
            p -= p >= 1
        factors += [power(base, p)] * bool(p)
    if found.number == ZERO:
        return ZERO
    factors.sort(key=lambda f: (base_and_power(f)[0].head != "variable", base_and_power(f)[0]))
    return multiply(*[found.number] * (found.number != ONE), *factors)


def length(node: Expression, depth: int = 0) -> float:
    """The nats that it takes to write a tree in normal form, but for its fitted numbers.

    ``depth`` counts the functions and brackets around it. Laws seldom nest them.
    """
    if node.head == "+":
        return sum(length(term, depth) for term in node.args) + _PART * (len(node.args) - 1)
    number, factors = split(node)
    total, plain = _number_length(number, exponent=False), []
    for base, exponent in map(base_and_power, factors):
        if _is_plain(base, exponent):
            plain.append(exponent.value)
        elif depth and exponent == exact(2) and _is_shifted(base):
            total += length(base, depth) + _FACTOR / 2  # a peak is as plain off zero as at it
        elif base.head == "+" or base.head in FUNCTION_LENGTHS:
            inside = base if base.head == "+" else base.args[0]
            total += FUNCTION_LENGTHS.get(base.head, _PART) + length(inside, depth + 1)
            total += _FACTOR * (
                1.2 * depth + 0.5 * (exponent != ONE) + 0.7 * (abs(exponent.value) != 1)
            )
            total += (
                _STAND_IN if exponent.head == "fitted" else _number_length(exponent, exponent=True)
            )
            simple_shift = base.head not in ("+", "log") and terms_of(inside)[0].head == "exact"
            total += _STAND_IN * simple_shift  # as in tanh(x + 1)
        else:
            total += _FACTOR + length(base, depth)
    n_factors = len(factors) - len(plain) + bool(plain)
    return total + _monomial_length(tuple(plain)) + _FACTOR * max(n_factors - 1, 0)


def _is_shifted(node: Expression) -> bool:
    """Whether this is 1 + c·x or c + x, for a fitted c and a variable x."""
    if node.head != "+" or len(node.args) != 2 or not is_number(node.args[0]):
        return False
    return bool(node.parameters) and [f.head for f in split(node.args[1])[1]] == ["variable"]


@cache
def _monomial_length(powers: tuple[float, ...]) -> float:
    """Roots, reciprocals and powers above 2 are rarer in laws than their digits suggest."""
    sizes = np.abs(powers)
    unusual = (
        1 + (max(powers) < 0) + (sizes % 1).any() + (sizes - 2).clip(0, 4).sum() if powers else 0
    )
    return float(lengths(sizes) + _FACTOR * unusual)


def _number_length(number: Expression, *, exponent: bool) -> float:
    if number.head == "fitted" or abs(number.value) == 1:
        return 0.0
    table = simple_numbers(exponent)
    position = table.position(number.value)
    return 12.0 if position is None else float(table.lengths[position])


class SimpleNumbers(NamedTuple):
    """Zero and positive numbers r·√s·πᵏ in rising order, with their nats and their (r, s, k)."""

    values: np.ndarray
    lengths: np.ndarray
    forms: list[tuple[Fraction, int, float]]

    def position(self, value: float) -> int | None:
        i = int(self.values.searchsorted(abs(value) * (1 - 1e-9)))
        return i if i < len(self.values) and self.values[i] <= abs(value) * (1 + 1e-9) else None


@cache
def simple_numbers(exponent: bool) -> SimpleNumbers:
    """What an exponent, or else a coefficient, may be rounded to."""
    if exponent:
        ratios = {Fraction(p, q) for q in range(1, 6) for p in range(1, 13 if q < 3 else 2 * q)}
        forms = [(ratio, 1, 0.0) for ratio in ratios]
    else:
        whole = (1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16, 24, 32, 64)
        ratios = {Fraction(p, q) for p, q in product(whole, whole) if min(p, q) <= 5}
        pi_powers = (0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 4, -4)
        forms = [f for f in product(ratios, (1, 2, 3), pi_powers) if f[1] == 1 or abs(f[2]) <= 1]
    rows = [(0.0, 0.0, (Fraction(0), 1, 0.0))]
    for ratio, root, k in forms:
        nats = 1.5 * math.log(ratio.numerator * ratio.denominator * root)
        nats += 2 * (root > 1 or k % 1 > 0) + bool(k) * (1.5 + abs(k))
        if nats < 12:
            # So many numbers are less plain than 3 that one is often near by chance. With this
            # hurdle, one arbitrary coefficient in fifty is taken for the likes of 2√2.
            nats += (2.0 if exponent else 3.5) * (nats > 2)
            rows.append((float(ratio) * math.sqrt(root) * math.pi**k, nats, (ratio, root, k)))
    values, all_nats, all_forms = zip(*sorted(rows), strict=True)
    return SimpleNumbers(np.array(values), np.array(all_nats), list(all_forms))


def spelled_out(tree: Expression) -> Expression:
    """The tree with its exact numbers as fractions, roots and powers of π."""

    def spelled(leaf: Expression) -> Expression:
        table = simple_numbers(False)
        if (position := table.position(leaf.value)) is None:
            return leaf
        ratio, root, k = table.forms[position]
        rest = [power(exact(root), 0.5)] * (root > 1) + [power(PI, k)] * bool(k)
        return multiply(exact(math.copysign(ratio, leaf.value)), *rest)

    return tree.mapped("exact", spelled)
