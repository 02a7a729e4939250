"""The name of a finite group, by the orders of its elements, its centre and its squares."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from sympy import divisors, factorint
from sympy.combinatorics import Permutation, PermutationGroup, named_groups

MOST_LISTED = 2000  # elements; the symmetries of the 24-cell, 1152, are the most in common use

_Marks = tuple[Counter[int], int, int]
"""The number of elements of each order, of those in the centre, and of those that are squares."""


def finite_name(generators: np.ndarray, order: int) -> str | None:
    """A name such as ``C4``, ``D6`` or ``A5 × C2`` for permutations. D_n has 2n elements."""
    if order == 1:
        return "trivial"
    group = PermutationGroup([Permutation(each) for each in generators.tolist()])
    if order > MOST_LISTED:
        sizes = {math.factorial(len(orbit)): len(orbit) for orbit in group.orbits()}
        names = {count: f"S{n}" for count, n in sizes.items()}
        return (names | {count // 2: f"A{n}" for count, n in sizes.items()}).get(order)
    if group.is_abelian:
        return _abelian_name(group.abelian_invariants())
    marks = _marks(generators)
    for first in reversed(divisors(order)):
        for a, b in product(_familiar(first), _familiar(order // first)):
            if _product(_marks_of(a), _marks_of(b)) == marks:
                return f"{a} × {b}".removesuffix(" × C1")
    return None


def _abelian_name(prime_powers: list[int]) -> str:
    """The invariant factors, so that C2 × C3 reads C6."""
    factors: list[int] = []
    used: Counter[int] = Counter()
    for power in sorted(prime_powers, reverse=True):
        (prime,) = factorint(power)
        factors += [1] * (used[prime] == len(factors))
        factors[used[prime]] *= power
        used[prime] += 1
    counts = Counter(factors).items()
    return " × ".join(f"C{n}^{k}" if k > 2 else " × ".join([f"C{n}"] * k) for n, k in counts)


def _familiar(order: int) -> Iterator[str]:
    yield from (f"S{n}" for n in range(3, 7) if math.factorial(n) == order)
    yield from (f"A{n}" for n in range(4, 7) if math.factorial(n) == 2 * order)
    if order % 2 == 0 and order > 6:
        yield f"D{order // 2}"
    if order % 8 == 0:
        yield f"Q{order}"
    yield f"C{order}"


@cache
def _marks_of(name: str) -> _Marks:
    family, n = name[0], int(name[1:])
    if family in "SA":
        build = named_groups.SymmetricGroup if family == "S" else named_groups.AlternatingGroup
        return _marks(np.array([each.array_form for each in build(n).generators]))
    n //= 2 if family == "Q" else 1
    turns = Counter(n // math.gcd(n, k) for k in range(n))
    squares = n // math.gcd(n, 2)
    if family == "C":
        return turns, n, squares
    return turns + Counter({2 if family == "D" else 4: n}), 2 - n % 2, squares


def _marks(generators: np.ndarray) -> _Marks:
    """In arrays, since SymPy takes ten seconds for the centre of a group on 720 points."""
    identity = np.arange(generators.shape[1])
    listed, seen = [identity], {identity.tobytes()}
    for element in listed:
        for image in element[generators]:
            if image.tobytes() not in seen:
                seen.add(image.tobytes())
                listed.append(image)
    elements, orders = np.array(listed), Counter[int]()
    central = np.all([(elements[:, g] == g[elements]).all(1) for g in generators], axis=0)
    squares = {each[each].tobytes() for each in listed}
    powers, exponent = elements, 1
    while len(elements):
        back = (powers == identity).all(1)
        orders += Counter({exponent: int(back.sum())})
        elements, exponent = elements[~back], exponent + 1
        powers = np.take_along_axis(powers[~back], elements, axis=1)
    return orders, int(central.sum()), len(squares)


def _product(first: _Marks, second: _Marks) -> _Marks:
    orders: Counter[int] = Counter()
    for (a, count_a), (b, count_b) in product(first[0].items(), second[0].items()):
        orders[math.lcm(a, b)] += count_a * count_b
    return orders, first[1] * second[1], first[2] * second[2]
