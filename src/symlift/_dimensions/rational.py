"""Exact linear algebra on dimensions. A product of powers is given by its list of exponents."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, islice, permutations
from math import gcd, lcm

from symlift._dimensions.dimension import BASE_UNITS, DIMENSIONLESS, Dimension

Exponents = tuple[Fraction, ...]
Integers = tuple[int, ...]

BASES = [Dimension(tuple(Fraction(unit == other) for other in BASE_UNITS)) for unit in BASE_UNITS]
_MOST_SUBSETS = 1500  # each takes an exact elimination, so this bounds the search's time


def product(dimensions: Sequence[Dimension], exponents: Sequence[int | Fraction]) -> Dimension:
    """The dimension of a product of powers."""
    result = DIMENSIONLESS
    for dimension, exponent in zip(dimensions, exponents, strict=True):
        if exponent:
            result *= dimension**exponent
    return result


def independent(dimensions: Sequence[Dimension]) -> list[int]:
    """The positions of the dimensions that are no product of powers of earlier ones."""
    return _echelon(dimensions)[1]


def rank(dimensions: Sequence[Dimension]) -> int:
    return len(independent(dimensions))


def solve(dimensions: Sequence[Dimension], target: Dimension) -> Exponents | None:
    """Exponents whose product has the ``target`` dimension, or None if there are none.

    Only the ``independent`` dimensions are used, so earlier ones are preferred.
    """
    rows, pivots = _echelon([*dimensions, target])
    if len(dimensions) in pivots:
        return None
    solution = {pivot: row[-1] for pivot, row in zip(pivots, rows, strict=False)}
    return tuple(solution.get(i, Fraction(0)) for i in range(len(dimensions)))


def minimal_solutions(dimensions: Sequence[Dimension], target: Dimension) -> Iterator[Exponents]:
    """Solutions from which no factor can be left out, those with the fewest factors first.

    The search stops after ``_MOST_SUBSETS`` subsets, but yields a solution whenever one exists.
    """
    fallback = solve(dimensions, target)
    if fallback is None:
        return
    useful = [i for i, dimension in enumerate(dimensions) if not dimension.is_dimensionless]
    subsets = (s for size in range(rank(dimensions) + 1) for s in combinations(useful, size))
    found = False
    for subset in islice(subsets, _MOST_SUBSETS):
        solution = solve([dimensions[i] for i in subset], target)
        if solution is not None and all(solution):
            found = True
            powers = dict(zip(subset, solution, strict=True))
            yield tuple(powers.get(i, Fraction(0)) for i in range(len(dimensions)))
    if not found:
        yield fallback


def modulo(dimension: Dimension, known: Sequence[Dimension]) -> Dimension:
    """What is left of a dimension once ``known`` ones are free. The map is linear."""
    solution = solve([*known, *BASES], dimension)
    assert solution is not None
    return Dimension(solution[len(known) :])


def simplest_modulo(dimension: Dimension, known: Sequence[Dimension]) -> Dimension:
    """The product of ``dimension`` and powers of ``known`` ones with the fewest base units."""
    bases = [modulo(base, known) for base in BASES]
    solutions = minimal_solutions(bases, modulo(dimension, known))
    return Dimension(min(solutions, key=complexity))


def complexity(exponents: Sequence[int | Fraction]) -> tuple[int, int]:
    """A sort key: few factors first, then small and whole exponents."""
    sizes = [abs(e.numerator) + e.denominator - 1 for e in exponents if e]
    return len(sizes), sum(sizes)


def null_lattice(dimensions: Sequence[Dimension]) -> list[Integers]:
    """A short basis of all dimensionless products with integer exponents.

    Every such product is a product of *integer* powers of the basis, which a basis of the rational
    null space does not promise: for m², m³ and m⁵ that would miss ab/c.
    """
    n = len(dimensions)
    common = lcm(*(e.denominator for dimension in dimensions for e in dimension.exponents))
    rows = [
        [int(i == j) for j in range(n)] + [int(e * common) for e in dimension.exponents]
        for i, dimension in enumerate(dimensions)
    ]
    # Euclid's algorithm on each base unit in turn. Its steps are unimodular, so the rows that are
    # left with no dimension span the whole lattice.
    for axis in range(n, n + len(BASE_UNITS)):
        while len(live := [row for row in rows if row[axis]]) > 1:
            pivot = min(live, key=lambda row: abs(row[axis]))
            for row in live:
                if row is not pivot:
                    quotient = row[axis] // pivot[axis]
                    row[:] = [a - quotient * b for a, b in zip(row, pivot, strict=True)]
        rows = [row for row in rows if not row[axis]]
    basis = _shorten([tuple(row[:n]) for row in rows])
    return sorted(map(primitive, basis), key=lambda v: (_size(v), [-abs(e) for e in v]))


def primitive(exponents: Sequence[int | Fraction]) -> Integers:
    """The multiple of a non-zero vector with coprime integer entries, the first one positive."""
    common = lcm(*(e.denominator for e in exponents))
    whole = [int(e * common) for e in exponents]
    divisor = gcd(*whole) * (1 if next(e for e in whole if e) > 0 else -1)
    return tuple(e // divisor for e in whole)


def _size(vector: Integers) -> tuple[int, int]:
    return sum(map(abs, vector)), sum(e * e for e in vector)


def _shorten(basis: list[Integers]) -> list[Integers]:
    """Subtract multiples of the vectors from one another until none gets shorter."""
    improved = True
    while improved:
        improved = False
        for i, j in permutations(range(len(basis)), 2):
            overlap = sum(a * b for a, b in zip(basis[i], basis[j], strict=True))
            if not overlap:
                continue
            for step in (round(Fraction(overlap, _size(basis[j])[1])), 1 if overlap > 0 else -1):
                trial = tuple(a - step * b for a, b in zip(basis[i], basis[j], strict=True))
                if _size(trial) < _size(basis[i]):
                    basis[i], improved = trial, True
                    break
    return basis


def _echelon(columns: Sequence[Dimension]) -> tuple[list[list[Fraction]], list[int]]:
    """The reduced row echelon form of the matrix with these columns, and its pivot columns."""
    rows = [[column.exponents[axis] for column in columns] for axis in range(len(BASE_UNITS))]
    rows = [row for row in rows if any(row)]
    pivots: list[int] = []
    for j in range(len(columns)):
        top = len(pivots)
        found = next((i for i in range(top, len(rows)) if rows[i][j]), None)
        if found is None:
            continue
        rows[top], rows[found] = rows[found], rows[top]
        rows[top] = [entry / rows[top][j] for entry in rows[top]]
        for i, row in enumerate(rows):
            if i != top and row[j]:
                rows[i] = [a - row[j] * b for a, b in zip(row, rows[top], strict=True)]
        pivots.append(j)
    return rows, pivots
