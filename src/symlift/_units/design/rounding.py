"""Simple exponents near measured ones. The evidence then chooses among them."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import product
from typing import TypeVar

import numpy as np
from scipy.linalg import qr

from symlift._dimensions.rational import Integers, primitive

T = TypeVar("T")


def cost(exponents: Iterable[int | Fraction]) -> float:
    """Roughly the nats that it takes to write the exponents down."""
    return float(sum(np.log((1 + abs(e.numerator)) * e.denominator) for e in exponents))


def front(items: Iterable[T], price: Callable[[T], float], miss: Callable[[T], float]) -> list[T]:
    """From the cheapest item on, each one that misses by clearly less than all before it."""
    kept: list[T] = []
    for item in sorted(items, key=lambda item: (round(price(item), 9), miss(item))):
        if not kept or miss(item) < 0.8 * miss(kept[-1]) - 1e-6:
            kept.append(item)
    return kept


def directions(vector: np.ndarray, *, neighbours: int = 0) -> list[Integers]:
    """Vectors of integers up to 8 that point nearly along ``vector`` or against it, nearest first.

    ``neighbours`` adds that many of the next nearest simple ones, to serve as rivals.
    """
    unit = vector / np.abs(vector).max()

    def miss(candidate: Integers) -> float:
        cosine = unit @ candidate / np.linalg.norm(unit) / np.linalg.norm(candidate)
        return float(np.sqrt(max(1 - cosine**2, 0)))

    rounded = [np.round(unit * size).astype(int) for size in range(1, 9)]
    found = front(sorted({primitive(row.tolist()) for row in rounded}), cost, miss)[::-1][:4]
    steps = np.vstack([np.eye(len(unit), dtype=int), -np.eye(len(unit), dtype=int)])
    near = {primitive((row + s).tolist()) for row in rounded[:3] for s in steps if (row + s).any()}
    return found + sorted(sorted(near - set(found)), key=miss)[:neighbours]


def echelon(rows: np.ndarray) -> np.ndarray:
    """The basis of the same row space that is the identity on its best-conditioned columns."""
    pivots = np.sort(qr(rows, pivoting=True, mode="r")[1][: len(rows)])
    return np.linalg.pinv(rows[:, pivots]) @ rows


def subspaces(rows: np.ndarray) -> list[Sequence[Integers]]:
    """Bases of small integer vectors that span nearly the same space as ``rows``."""
    if len(rows) == 1:
        return [(row,) for row in directions(rows[0], neighbours=2)]
    choices = [directions(row)[: 3 if len(rows) == 2 else 2] for row in echelon(rows) if row.any()]
    bases = sorted(product(*choices), key=lambda basis: sum(map(cost, basis)))
    bases = [basis for basis in bases if np.linalg.matrix_rank(basis) == len(rows)]
    return list(dict.fromkeys([*bases[:5], *bases[-1:]]))


def still_directions(values: np.ndarray) -> np.ndarray:
    """Orthonormal rows w for which ``values @ w`` is the same in every row."""
    centred = values - values.mean(axis=0)
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(values))
    return vectors[:, variances < 1e-12 * max(1, variances.max(initial=0))].T
