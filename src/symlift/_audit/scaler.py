"""Standardising a table without choosing axes or mixing units."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from symlift._audit.declarations import table_encoding
from symlift._audit.encoding import PURE, column_groups
from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError


class CovariantScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Storable):
    """A standard scaler that treats each vector and tensor as a whole, and respects units.

    All components of an object are divided by one number, so lengths and angles survive. So are
    all columns of one dimension, after conversion to a common unit, so equal quantities stay equal.
    Any other column is standardised on its own. The output is the same in any units, and turns
    with the axes.

    Parameters
    ----------
    units : mapping from column to unit, or a list with one per column, optional
        Headers such as ``speed [m/s]`` are read too.
    vectors, tensors : lists of tuples of columns
    with_mean : bool
        Whether to subtract the mean. A mean vector is itself a fixed vector, so turn this off in
        front of an equivariant model.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)
        The output is ``(X - mean_) / scale_``; both are in each column's own unit.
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
        values = self._values(X, reset=True)
        labels = list(getattr(X, "columns", range(values.shape[1])))
        encoding = table_encoding(labels, self.units, vectors=self.vectors, tensors=self.tensors)
        if (empty := np.isnan(values).all(0)).any():
            raise InputError(f"Column {labels[empty.argmax()]!r} has no values. Leave it out.")
        declared = encoding.units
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
        return (self._values(X, reset=False) - self.mean_) / self.scale_

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The table in its original units."""
        check_is_fitted(self, "scale_")
        if np.shape(X)[1:] != self.scale_.shape:
            raise InputError(f"X must have {len(self.scale_)} columns; got shape {np.shape(X)}.")
        return np.asarray(X, float) * self.scale_ + self.mean_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _values(self, X: Any, reset: bool) -> np.ndarray:
        try:
            return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        except ValueError as error:
            raise InputError(str(error)) from error

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self, "scale_")
        by_column = hasattr(self.units, "items")
        state = {
            # Pairs, because JSON would turn a column's index into text if it were a key.
            "units_by_column": [(c, str(u)) for c, u in self.units.items()] if by_column else None,
            "units": None if by_column or self.units is None else list(map(str, self.units)),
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
        return model
