"""From a search tree to an ordinary expression, with absolute values only where rows need them."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import count

import numpy as np

from symlift._units.laws.expression import Expression, Node, ratio
from symlift._units.laws.search.numbers import ONE, Number
from symlift._units.laws.search.tree import Factor, Table, Term, evaluate_factor, slots


def to_expression(tree: Term, table: Table, variables: Sequence[Node]) -> Expression:
    """``variables`` say what each column of the table is. Fitted numbers keep their order.

    A fitted coefficient is given by its size, so that its sign shows in the formula.
    """
    positions = count()

    def number(of: Number) -> Node:
        if of.exact is None:
            return ["fitted", next(positions)]
        rational, root, pi_power = of.exact
        half = ratio(Fraction(1, 2))
        parts = [["^", ratio(root), half]] * (root > 1)
        return ["*", ratio(rational), *parts, *[["^", ["pi"], ratio(pi_power)]] * bool(pi_power)]

    def term(of: Term) -> Node:
        negative = of.coefficient.exact is None and of.coefficient.value < 0
        parts = [number(of.coefficient), *[ratio(-1)] * negative]
        for j, power in enumerate(of.product.powers):
            if power or j in of.product.odd:
                exact = Fraction(power).limit_denominator(1000)
                odd = j in of.product.odd
                parts.append(_raised(variables[j], table.values[:, j], ratio(exact), odd))
        return ["*", *parts, *map(factor, of.factors)]

    def factor(of: Factor) -> Node:
        base: Node = ["+", *map(term, of.terms)]
        base = [of.function, base] if of.function else base
        power = ratio(of.power.exact[0]) if of.power.exact else number(of.power)
        values = evaluate_factor(of._replace(power=ONE, odd=True), table)
        return _raised(base, values, power, of.odd)

    numbers = (abs(slot.value) if slot.product else slot.value for slot in slots(tree))
    return Expression(term(tree), tuple(numbers))


def _raised(base: Node, values: np.ndarray, power: Node, odd: bool) -> Node:
    """|base|^power, with the sign of the base if ``odd``."""
    whole = power[1] if power[0] == "ratio" and power[2] == 1 else None
    if (values >= 0).all() or (whole is not None and whole % 2 == odd):
        return ["^", base, power]
    if (values <= 0).all():
        negated = ["*", ratio(-1), base]
        if base[0] == "+":
            negated = ["+", *(["*", ratio(-1), part] for part in base[1:])]
        return ["*", ratio(-1 if odd else 1), ["^", negated, power]]
    if whole and whole > 0:
        return ["*", ["^", base, ratio(whole - 1)], ["Abs", base]]
    return ["*", ["^", ["Abs", base], power], *[["sign", base]] * odd]
