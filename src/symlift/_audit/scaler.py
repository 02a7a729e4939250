"""Standardising a table without choosing axes or mixing units."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from symlift._audit.declarations import table_encoding
from symlift._audit.encoding import PURE, Encoding, column_groups
from symlift._core.archive import Arrays, State, Storable
from symlift._core.data.containers import NamedRows, check_rows, named_rows, native
from symlift._core.errors import InputError
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import PLAIN, in_units


class CovariantScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Storable):
    """A standard scaler that treats each vector and tensor as a whole, and respects units.

    All components of an object are divided by one number, so lengths and angles survive. So are
    all columns of one dimension, after conversion to a common unit, so equal quantities stay equal.
    Any other column is standardised on its own. The output is the same in any units, and turns
    with the axes.

    Parameters
    ----------
    units : str, list of str, or mapping from column to str, optional
        The unit of each column. Headers such as ``speed [m/s]`` are read too. Pint quantities are
        converted to these units; without them, a quantity keeps the unit that it had in ``fit``.
        Leave a column's unit out if it should have a scale of its own.
    vectors, tensors : list of tuples of columns, optional
        The components of each vector or pseudovector, and of each tensor row by row.
    with_mean : bool, default=True
        Whether to subtract the mean. A mean vector is itself a fixed vector, so turn this off in
        front of an equivariant model.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)
        The output is ``(X - mean_) / scale_``; both are in each column's own unit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The names of the columns, if they have names. New data are then matched by name.

    Examples
    --------
    >>> from symlift import CovariantScaler
    >>> scaler = CovariantScaler(units=["m", "cm"], vectors=[(0, 1)])
    >>> scaler.fit_transform([[1, 700], [-1, -700]])
    array([[ 0.2,  1.4],
           [-0.2, -1.4]])
    """

    def __init__(
        self,
        *,
        units: Any = None,
        vectors: Iterable[Sequence[Hashable]] | None = None,
        tensors: Iterable[Sequence[Hashable]] | None = None,
        with_mean: bool = True,
    ) -> None:
        self.units = units
        self.vectors = vectors
        self.tensors = tensors
        self.with_mean = with_mean

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the means and scales, ignoring missing values."""
        X = native(X)
        rows = check_rows(self, X, reset=True)
        columns: Any = getattr(X, "columns", range(rows.values.shape[1]))
        labels = list(rows.names or columns)
        own = {label: unit for label, unit in zip(labels, rows.units or (), strict=False) if unit}
        encoding = table_encoding(
            labels, self.units, own, vectors=self.vectors, tensors=self.tensors
        )
        declared = encoding.units
        self._units = _unit_texts(encoding, labels)
        values = self._values(rows)
        if (empty := np.isnan(values).all(0)).any():
            raise InputError(f"Column {labels[empty.argmax()]!r} has no values. Leave it out.")
        units = [declared.get(label, PURE) for label in labels]
        size, zero = np.array([(unit.scale, unit.offset) for unit in units]).T
        whole = {c: group for group in encoding.vectors + encoding.tensors for c in group}
        alike = defaultdict(list)
        for j, (label, unit) in enumerate(zip(labels, units, strict=True)):
            pure = unit.dimension.is_dimensionless
            alike[whole.get(label, j) if pure else unit.dimension].append(j)
        mean = np.nanmean(values, 0)
        variance, square = np.nanvar(values, 0) * size**2, (mean * size + zero) ** 2
        scale = np.ones(len(labels))
        for columns in alike.values():
            spread, level = variance[columns].mean(), square[columns].mean()
            # What never varies is measured by its own size, which also follows its unit.
            scale[columns] = np.sqrt(spread if spread > 1e-24 * level else level or 1)
        self.mean_, self.scale_ = mean if self.with_mean else -zero / size, scale / size
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The dimensionless table."""
        check_is_fitted(self, "scale_")
        rows = check_rows(self, X, reset=False)
        return (self._values(rows, self.mean_) - self.mean_) / self.scale_

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The table in its original units."""
        check_is_fitted(self, "scale_")
        rows, names = named_rows(X), getattr(self, "feature_names_in_", ())
        if rows.names and len(names) and set(names) <= set(rows.names):
            rows = check_rows(self, rows, reset=False)
        if rows.units:
            raise InputError("The scaled table holds pure numbers, but X has units.")
        if (shape := rows.values.shape)[1:] != self.scale_.shape:
            raise InputError(f"X must have {len(self.scale_)} columns; got shape {shape}.")
        return rows.values * self.scale_ + self.mean_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _values(self, rows: NamedRows, mean: np.ndarray | None = None) -> np.ndarray:
        """The numbers, with any quantities in the units of the fit."""
        if len(bad := np.argwhere(np.isinf(rows.values))):
            raise InputError(f"X{bad[0].tolist()} is infinite. Correct it, or make it NaN.")
        if rows.units is None:
            return rows.values.astype(float)
        units = [parse_unit(text) if text else None for text in self._units]
        typical = None
        if mean is not None:
            typical = [u.to_si(m) if u else None for u, m in zip(units, mean, strict=True)]
        wanted = [unit or PLAIN for unit in units]
        return in_units(rows.values, rows.units, wanted, rows.names, typical).astype(float)

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self, "scale_")
        by_column = hasattr(self.units, "items")
        is_single = isinstance(self.units, str | None)
        state = {
            # Pairs, because JSON would turn a column's index into text if it were a key.
            "units_by_column": [(c, str(u)) for c, u in self.units.items()] if by_column else None,
            "units": None if by_column else self.units if is_single else list(map(str, self.units)),
            "column_units": self._units,
            "vectors": column_groups(self.vectors, "vectors"),
            "tensors": column_groups(self.tensors, "tensors"),
            "with_mean": self.with_mean,
            "names": getattr(self, "feature_names_in_", None),
        }
        return state, {"mean": self.mean_, "scale": self.scale_}

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model = cls(
            units=dict(state["units_by_column"] or ()) or state["units"],
            vectors=list(map(tuple, state["vectors"])) or None,
            tensors=list(map(tuple, state["tensors"])) or None,
            with_mean=state["with_mean"],
        )
        model.mean_, model.scale_ = np.stack([arrays["mean"], arrays["scale"]]).astype(float)
        model.n_features_in_ = len(model.scale_)
        if state["names"] is not None:
            model.feature_names_in_ = np.array(state["names"], object)
        model._units = state["column_units"] or model._declared_units(state["names"])
        return model

    def _declared_units(self, names: list[Any] | None) -> list[str | None]:
        """Format 1 did not store each column's unit, so it is found again from the options."""
        labels = names or list(range(self.n_features_in_))
        with suppress(InputError):  # the labels of the fit may have been numbers, and are lost
            return _unit_texts(table_encoding(labels, self.units), labels)
        return [None] * len(labels)


def _unit_texts(encoding: Encoding, labels: Sequence[Hashable]) -> list[str | None]:
    units = encoding.units
    return [str(units[label]) if label in units else None for label in labels]
