"""A change of encoding: applying, inverting and composing it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from symlift._core.containers import native
from symlift._core.errors import InputError
from symlift._dimensions.columns import find_column
from symlift._dimensions.dimension import Unit
from symlift._dimensions.parsing import parse_unit


class _Columns(Protocol):
    """All that a change needs to know of the encodings at its ends."""

    @property
    def columns(self) -> tuple[Hashable, ...]: ...

    @property
    def _units(self) -> tuple[Unit, ...]: ...


_Encoding = TypeVar("_Encoding", bound=_Columns)


@dataclass(frozen=True, eq=False, repr=False)
class Change(Generic[_Encoding]):
    """An invertible map from tables in the ``source`` encoding to tables in the ``target``.

    The methods of ``Encoding`` make them. ``b @ a`` does ``a`` and then ``b``, and two changes are
    equal if they have the same ends and agree up to rounding.

    Attributes
    ----------
    source, target : Encoding
        The encodings before and after. ``b @ a`` is refused unless ``a.target == b.source``.

    Examples
    --------
    >>> from symlift.encodings import Encoding
    >>> change = Encoding({0: "km"}).convert({0: "m"})
    >>> change.apply([[1.5]])
    array([[1500.]])
    >>> change.inverse().target == change.source
    True
    """

    source: _Encoding
    target: _Encoding
    # The map acts on the columns in SI, where its matrix is always orthogonal.
    _matrix: Any
    _shift: np.ndarray

    def apply(self, table: Any) -> Any:
        """A copy of a data frame or 2-D array in the target encoding.

        A header such as ``x [m]`` stands for the column ``x``, and follows its change of unit.
        """
        table = native(table)
        is_frame = isinstance(table, pd.DataFrame)
        if not is_frame and np.ndim(table) != 2:
            raise InputError(f"A table has rows and columns; got the shape {np.shape(table)}.")
        frame = table.copy() if is_frame else pd.DataFrame(np.asarray(table), copy=True)
        headers = list(frame.columns)
        found = [find_column(column, headers) for column in self.source.columns]
        labels = [label for label, _ in found]
        values = self._mapped(numbers(frame, labels))
        names = {}
        for j, (column, (label, written)) in enumerate(
            zip(self.source.columns, found, strict=True)
        ):
            old, new = self.source._units[j], self.target._units[j]
            if written and parse_unit(written, column) != old:
                raise InputError(f"The table has {label!r}, but this change starts from {old}.")
            if not np.array_equal(values[:, j], frame[label]):
                frame[label] = values[:, j]
            if written and new != old:
                names[label] = f"{column} [{new}]"
        return frame.rename(columns=names) if is_frame else frame.to_numpy(copy=True)

    def inverse(self) -> "Change[_Encoding]":
        """The change that undoes this one."""
        back = self._matrix.T.tocsr()
        return Change(self.target, self.source, back, -(back @ self._shift))

    def __matmul__(self, first: "Change[_Encoding]") -> "Change[_Encoding]":
        if not isinstance(first, Change):
            return NotImplemented
        if first.target != self.source:
            raise InputError(
                f"These changes do not compose: the first ends at {first.target}, and the second "
                f"starts from {self.source}. Make the second from the first one's `target`."
            )
        shift = self._matrix @ first._shift + self._shift
        return Change(first.source, self.target, self._matrix @ first._matrix, shift)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Change):
            return NotImplemented
        if (self.source, self.target) != (other.source, other.target):
            return False
        unit = np.array([unit.scale for unit in self.source._units])
        size = max(np.abs(self._shift / unit).max(initial=0), 1)
        same_shift = (np.abs(self._shift - other._shift) / unit <= 1e-10 * size).all()
        return bool(same_shift and (np.abs((self._matrix - other._matrix).data) <= 1e-10).all())

    def __hash__(self) -> int:
        return hash((self.source, self.target))

    def __repr__(self) -> str:
        return f"<Change from {self.source} to {self.target}>"

    def _mapped(self, values: np.ndarray) -> np.ndarray:
        """Units and map are fused first, so that a column which does not change keeps every bit."""
        (old, old_zero), (new, new_zero) = (
            np.reshape([(unit.scale, unit.offset) for unit in end._units], (-1, 2)).T
            for end in (self.source, self.target)
        )
        fused = self._matrix.tocoo(copy=True)
        fused.data *= old[fused.col] / new[fused.row]
        return (fused @ values.T).T + (self._matrix @ old_zero + self._shift - new_zero) / new


def numbers(frame: pd.DataFrame, labels: Sequence[Hashable]) -> np.ndarray:
    """The labelled columns as floats; missing values stay missing."""
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are called {twice!r}. Rename one of them.")
    values = np.empty((len(frame), len(labels)))
    for j, label in enumerate(labels):
        try:
            values[:, j] = frame[label].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {label!r} must hold numbers ({error}).") from error
    return values
