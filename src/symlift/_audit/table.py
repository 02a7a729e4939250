"""The user's X as one data frame, and the way back to the form that the model expects."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd

from symlift._audit.encoding import Encoding
from symlift._core.data.containers import array_and_units, native
from symlift._core.data.numeric import split_unit
from symlift._core.errors import InputError
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import in_units


@dataclass(frozen=True)
class InputTable:
    """The samples, one to a row. An array ``(n, particles, width)`` is flattened."""

    frame: pd.DataFrame
    shape: tuple[int, ...] | None
    """The shape of one sample if X is an array, or None if it has labelled columns."""
    units: dict[Hashable, str]
    """The unit of each column that came as a Pint quantity."""
    original: Any

    @property
    def n_particles(self) -> int:
        """The length of the particles' own axis, or 0 if there is none."""
        return self.shape[0] if self.shape and len(self.shape) == 2 else 0

    def converted(self, encoding: Encoding) -> "InputTable":
        """The table with its quantities in the units that were declared for them."""
        frame, declared = self.frame.copy() if self.units else self.frame, encoding.units
        for label, unit in self.units.items():
            frame[label] = in_units(frame[label].to_numpy(), [unit], [declared[label]], [label])
        return replace(self, frame=frame)

    def plain(self, rows: pd.DataFrame) -> Any:
        """Rows of the frame as pandas or NumPy would hold X."""
        return rows if self.shape is None else rows.to_numpy().reshape(len(rows), *self.shape)

    def forms(self) -> Iterator[Callable[[pd.DataFrame], Any]]:
        """The ways to hand rows to a function, best first: in X's own container, or plainly."""
        like = self.original
        other = narwhals.from_native(like, pass_through=True)
        if hasattr(like, "new_tensor"):
            dtype = like.dtype if like.is_floating_point() else float
            yield lambda rows: like.new_tensor(self.plain(rows), dtype=dtype)
        elif isinstance(like, Mapping):
            yield _columns
        elif isinstance(other, narwhals.DataFrame) and not isinstance(like, pd.DataFrame):
            backend = other.implementation
            yield lambda rows: narwhals.from_dict(_columns(rows), backend=backend).to_native()
        yield lambda rows: self.plain(rows).copy()
        if self.shape is None and not isinstance(like, pd.DataFrame):
            yield lambda rows: rows.to_numpy(copy=True)


def read_inputs(X: Any) -> InputTable:
    values = native(X)
    if isinstance(values, pd.DataFrame | Mapping):
        split = [(label, *split_unit(cells, label)) for label, cells in values.items()]
        units = {label: unit for label, _, unit in split if unit}
        if isinstance(values, pd.DataFrame) and not units:
            return InputTable(values, None, {}, X)
        try:
            return InputTable(
                pd.DataFrame({label: cells for label, cells, _ in split}), None, units, X
            )
        except ValueError as error:
            raise InputError(f"Each entry of X must be one column of the table: {error}") from error
    values, unit = split_unit(values, "X")
    if (array := np.asarray(values)).ndim not in (2, 3) or not array.size:
        raise InputError(
            "X must be a data frame, or an array of shape (n_samples, n_columns) or "
            f"(n_samples, n_particles, dim); got shape {array.shape}."
        )
    frame = pd.DataFrame(array.reshape(len(array), -1))
    return InputTable(frame, array.shape[1:], dict.fromkeys(frame, unit) if unit else {}, X)


def read_target(y: Any, target_units: Any) -> tuple[Any, Any]:
    """y as pandas or NumPy holds it, and its units: those declared, or else a quantity's own."""
    y = native(y)
    if not isinstance(y, Mapping) and not split_unit(y, "y")[1]:
        as_it_is = y is None or isinstance(y, pd.Series | pd.DataFrame)
        return y if as_it_is else np.asarray(y), target_units
    values, own = array_and_units(y, "y")
    if own and target_units is not None:
        listed = target_units if isinstance(target_units, list | tuple) else [target_units]
        return in_units(values, own, [parse_unit(unit or "-") for unit in listed]), target_units
    return values, (own[0] if len(own) == 1 else own) if own else target_units


def _columns(rows: pd.DataFrame) -> dict[Any, np.ndarray]:
    return {label: cells.to_numpy(copy=True) for label, cells in rows.items()}
