"""Odd and even dependence on a signed column, so that a law reads I*R and not f(sign I)*|I|*R."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from symlift._dimensions.rational import Exponents
from symlift._units.design.scaling import Design, Scaling


@dataclass(frozen=True)
class Parity:
    column: int
    size: int  # the factor that is the column's absolute value
    odd: bool | None  # None for a column that is never negative


def find_parities(
    predict: Callable[[Design], np.ndarray],
    scaling: Scaling,
    relative: np.ndarray,
    target: np.ndarray,
) -> list[Parity]:
    """The columns with no other to be compared with, whose sign at most flips the target's."""
    fitted = predict(scaling.design(relative))
    tolerance = 2 * np.abs(fitted - target).mean() + 1e-4 * np.abs(target).mean()
    found = []
    for size in np.unique(scaling.term_norm).tolist():
        terms = scaling.terms[scaling.term_norm == size]
        if len(terms) > 1:
            continue
        column = int(terms.argmax())
        if (relative[:, column] >= 0).all():
            found.append(Parity(column, size, None))
        elif (relative[:, column] > 0).any():
            mirrored = relative.copy()
            mirrored[:, column] *= -1
            other = predict(scaling.design(mirrored))
            odd_miss, even_miss = np.abs(fitted + other).mean(), np.abs(fitted - other).mean()
            if min(odd_miss, even_miss) < tolerance:
                found.append(Parity(column, size, bool(odd_miss < even_miss)))
    return found


def fold(relative: np.ndarray, parities: Sequence[Parity]) -> tuple[np.ndarray, np.ndarray]:
    """The rows without these columns' signs, and the sign that this takes from each target."""
    folded, columns = relative.copy(), [parity.column for parity in parities]
    folded[:, columns] = np.abs(folded[:, columns])
    odd = relative[:, [parity.column for parity in parities if parity.odd]]
    return folded, np.where(odd < 0, -1, 1).prod(axis=1)


def with_signs(scale: Exponents, parities: Sequence[Parity]) -> Exponents:
    """A scale of folded rows, in the signed columns themselves where their powers allow it."""
    powers = list(scale)
    for parity in parities:
        power = powers[parity.size]
        whole = power.denominator == 1 and parity.odd in (None, power % 2 == 1)
        moved = power if whole else int(bool(parity.odd))
        powers[parity.column] += moved
        powers[parity.size] -= moved
    return tuple(powers)
