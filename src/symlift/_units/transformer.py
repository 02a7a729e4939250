"""Dimensionless groups as features for any model."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._core.data.containers import native
from symlift._core.errors import InputError
from symlift._dimensions.analysis import analyse, read_constants
from symlift._dimensions.columns import Columns, check_constants, remember_features
from symlift._dimensions.dimension import Monomial
from symlift._units.design.scaling import log_product


class DimensionlessGroups(TransformerMixin, BaseEstimator):
    """Replace columns by their dimensionless groups, which no change of units can alter.

    Exponents are integers, so signs and zeros carry through. A group is turned upside down if that
    moves the columns that hold zeros in training into its numerator.

    Parameters
    ----------
    units : mapping, list or str, optional
        The unit of each column: by name, in order, or one for all. It may be left out for Pint
        quantities and for headers such as ``speed [m/s]``.
    constants : mapping, optional
        Known constants, such as ``{"g": "9.81 m/s^2"}``.
    log : bool, default=False
        Return the natural logarithms of the groups, which must then be positive.

    Attributes
    ----------
    groups_ : list of Monomial
        One for each output column.

    References
    ----------
    Buckingham, "On physically similar systems; illustrations of the use of dimensional equations".

    Examples
    --------
    >>> from symlift import DimensionlessGroups
    >>> flow = {"v [m/s]": [0.1, 2.0], "D [mm]": [5, 30], "nu [cSt]": [1.0, 15.0]}
    >>> groups = DimensionlessGroups().fit(flow)
    >>> groups.groups_, groups.transform(flow).round().tolist()
    ([Monomial('v*D/nu')], [[500.0], [4000.0]])
    """

    def __init__(self, units: Any = None, *, constants: Any = None, log: bool = False) -> None:
        self.units = units
        self.constants = constants
        self.log = log

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the groups. ``X`` is an array, a data frame or a mapping, and ``y`` is ignored."""
        X = native(X)
        columns = Columns.declared(X, self.units)
        values = columns.to_si(X, type(self).__name__)
        known = read_constants(self.constants, columns.names)
        analysis = analyse(
            columns.dimensions, {n: u.dimension for n, (_, u) in known.items()}, None
        )
        with_zeros = {n for n, column in zip(columns.names, values.T, strict=True) if 0 in column}
        groups = []
        for group in analysis.groups:
            powers = group.exponents
            at_risk = [power for name, power in powers.items() if name in with_zeros]
            if at_risk and max(at_risk) < 0:
                group = Monomial.of(powers, (-power for power in powers.values()))
            if not powers.keys() <= known.keys():
                groups.append(group)
        if not groups:
            raise InputError(
                "No product of these columns is dimensionless. Add the inputs or `constants` that "
                "are missing; to predict a target from them, use UnitsRegressor."
            )
        self._columns, self._typical = columns, np.median(np.abs(values), axis=0)
        self._known = {name: unit.to_si(number) for name, (number, unit) in known.items()}
        self.groups_ = groups
        remember_features(self, X, columns)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The groups, ``(n_samples, len(groups_))``."""
        check_is_fitted(self)
        check_constants(X, self.constants)
        values = self._columns.to_si(X, type(self).__name__, self._typical)
        values = np.hstack([values, np.tile(list(self._known.values()), (len(values), 1))])
        names = [*self._columns.names, *self._known]
        powers = np.array([[int(g.exponents.get(n, 0)) for n in names] for g in self.groups_])
        signs = 1 - 2 * ((values < 0) @ powers.T % 2)
        with np.errstate(all="ignore"):
            logs = log_product(np.log(np.abs(values)), powers)
            result = logs + np.log(signs) if self.log else signs * np.exp(logs)
        if not np.isfinite(result).all():
            row, group = np.argwhere(~np.isfinite(result))[0]
            used = np.flatnonzero(powers[group])
            column = used[np.argmin(np.where(values[row, used] == 0, -np.inf, values[row, used]))]
            raise InputError(
                f"Column {names[column]!r}, row {row} (counting from 0), holds "
                f"{values[row, column]:g} in SI units, so {self.get_feature_names_out()[group]} "
                "has no finite value. Drop the row, or use UnitsRegressor, which takes zeros "
                "and signs."
            )
        return result

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The formula of each group."""
        check_is_fitted(self)
        return np.array([f"log({g})" if self.log else str(g) for g in self.groups_], object)
