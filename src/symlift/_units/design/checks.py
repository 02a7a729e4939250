"""Cells for which units leave the model without a value, or force it to be zero."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np

from symlift._core.errors import InputError
from symlift._units.design.scaling import Design, Scaling

FEWEST_ROWS = 3  # one to leave out, and two to show a scatter
NEARLY_ZERO = 0.2  # of the target's typical size: a reading that noise could have made of a zero


class CellError(InputError):
    """A fault in one cell. Its parts let a command name the cell as its file does."""

    def __init__(self, column: Hashable, row: int, fault: str) -> None:
        super().__init__(column, row, fault)
        self.column, self.row, self.fault = column, row, fault

    def __str__(self) -> str:
        return f"Column {self.column!r}, row {self.row} (counting from 0), {self.fault}"


def check_defined(
    design: Design, scaling: Scaling, relative: np.ndarray, names: Sequence[Hashable]
) -> None:
    """Name the first cell that leaves the model without a value."""
    if design.defined.all():
        return
    row = int(np.argmin(design.defined))
    exponents = np.vstack([scaling.terms, scaling.groups, scaling.divisors, scaling.scale])
    used = exponents[:, : len(names)].any(axis=0)
    is_signed = np.isin(np.arange(len(names)), scaling.signed)
    if (crossed := np.flatnonzero(used & ~is_signed & (relative[row] <= 0))).size:
        name = names[crossed[0]]
        raise CellError(
            name,
            row,
            "is zero or has changed sign, but the model takes powers of it, as it had one sign in "
            f"training. Drop the row, or refit with {name!r} declared as `signed` (--signed).",
        )
    name = names[int(np.argmin(np.where(used, np.abs(relative[row]), np.inf)))]
    raise CellError(
        name,
        row,
        "is zero or vanishingly small, and units force a division by it. Drop the row, or add an "
        "input or constant of its dimension to compare it with.",
    )


def check_forced_zeros(
    design: Design, table: np.ndarray, n_informative: int, names: Sequence[Hashable]
) -> None:
    """Where the scale vanishes, units force the target to zero, and the row teaches nothing."""
    forced = ~design.informative
    if not forced.any():
        return
    row = int(np.argmax(np.where(forced, np.abs(table[:, -1]), -1)))
    name = names[int(np.argmin(np.abs(table[row, :-1])))]
    if n_informative < FEWEST_ROWS:
        raise InputError(
            f"Column {name!r} is zero in nearly every row, where units force the target to be zero "
            "too, so there is nothing to fit. Add rows in which it is not."
        )
    if abs(table[row, -1]) > NEARLY_ZERO:
        warnings.warn(
            f"Column {name!r} is zero in row {row} (counting from 0), where units force the target "
            "to be zero, but it is not. An input or a constant may be missing.",
            stacklevel=4,
        )
