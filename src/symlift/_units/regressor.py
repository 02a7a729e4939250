"""The scikit-learn estimator for regression that is covariant in units."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._dimensions.analysis import analyse, notes_on, read_constants, times
from symlift._dimensions.columns import (
    Columns,
    declared_target,
    did_you_mean,
    remember_features,
    target_to_si,
)
from symlift._dimensions.dimension import Monomial, symbol
from symlift._units import storage
from symlift._units.inner import Borrowed
from symlift._units.laws.law import Law
from symlift._units.model import FEWEST_ROWS, Model, Setting, fit_model


class UnitsRegressor(Storable, RegressorMixin, BaseEstimator):
    """Regression whose answer does not depend on the units in which the data are written.

    The model is ``y = scale(x) * f(groups(x))``: a product of powers with the target's dimension,
    times a learned function of the dimensionless groups.

    Parameters
    ----------
    units : mapping, list or str, optional
        The unit of each column: by name, in order, or one for all. It may be left out for Pint
        quantities and for headers such as ``speed [m/s]``.
    target_units : str, optional
        The unit of ``y`` and of the predictions, which may be left out likewise.
    constants : mapping, optional
        Known constants, such as ``{"c": "299792458 m/s"}``.
    hidden_constants : int or "auto"
        How many unknown dimensional constants to find. ``"auto"`` adds one only where the
        evidence asks for it.
    estimator : scikit-learn regressor, optional
        Learns f, in place of the default: a Gaussian process that sets gross outliers aside.
    signed : list, optional
        Columns that have one sign in training, but may be zero or have the other sign later.
    random_state : int, Generator or None
        Picks the 400 rows on which settings are chosen, and seeds an unseeded ``estimator``.
        It is fixed by default, as two fits agree across units only if they share it.
    verbose : bool
        Show the progress of the search for constants.

    Attributes
    ----------
    analysis_ : Analysis
        What units alone say, with the hidden constants included.
    units_, target_units_
        How each unit was read: its ``dimension``, and its ``scale`` and ``offset`` to SI.
    groups_ : list of Monomial
    irrelevant_ : list
        Columns that units rule out as causes, if the list of inputs is complete.
    hidden_constants_ : list of HiddenConstant
    law_ : Law
        The one or two products that matter most. It takes a few seconds on first use.
    accuracy_ : Accuracy
    outliers_ : ndarray
        Positions of the training rows that were set aside.
    estimator_ : regressor or None
        The fitted clone of ``estimator``.
    """

    _law: Law | np.ndarray

    def __init__(
        self,
        units: Any = None,
        target_units: Any = None,
        constants: Any = None,
        hidden_constants: int | str = 0,
        estimator: Any = None,
        *,
        signed: Any = None,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.units = units
        self.target_units = target_units
        self.constants = constants
        self.hidden_constants = hidden_constants
        self.estimator = estimator
        self.signed = signed
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """``X`` is an array, a data frame, or a mapping of names to arrays or Pint quantities."""
        n_hidden = self._n_hidden()
        if y is None:
            raise InputError("UnitsRegressor requires y to be passed, but the target y is None.")
        columns = Columns.declared(X, self.units)
        given = read_constants(self.constants, columns.names)
        known = {name: (u.to_si(number), u.dimension) for name, (number, u) in given.items()}
        name, unit = declared_target(y, self.target_units)
        while name in (*columns.names, *known):
            name += "_"
        setting = Setting(columns, name, unit, known)
        table = self._table(setting, X, y)
        if len(table) < FEWEST_ROWS:
            raise InputError(f"X has {len(table)} sample(s); a fit needs at least {FEWEST_ROWS}.")
        if not table[:, -1].any():
            raise InputError(f"The target {name!r} is zero in every row: there is nothing to fit.")
        with _one_thread(self.estimator is None):
            model, sample = fit_model(
                setting,
                table,
                signed=self._signed_positions(columns),
                n_hidden=n_hidden,
                estimator=self.estimator,
                rng=generator(self.random_state),
                verbose=self.verbose,
            )
        self._adopt(model, sample)
        remember_features(self, X, columns)
        if model.hidden and (doubts := model.hidden[0].doubts):
            warnings.warn(f"The data cannot decide the hidden constant: {doubts[0]}", stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predictive median, as plain numbers in ``target_units``.

        Plain numbers in ``X`` are in ``units``. Pint quantities, and columns whose headers name
        another unit, are converted.
        """
        return self._predict(X, None)

    def predict_interval(self, X: Any, *, level: float = 0.95) -> np.ndarray:
        """Bounds, ``(n_samples, 2)``, that hold a new measurement with probability ``level``.

        They are calibrated on held-out training errors, so the promise is for rows like those.
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"`level` must lie between 0 and 1, such as 0.95; got {level!r}.")
        return self._predict(X, level)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions. ``y`` may be a Pint quantity."""
        check_is_fitted(self)
        setting = self._model.setting
        y = setting.target_unit.from_si(self._target(setting, y))
        return super().score(X, y, sample_weight)

    @property
    def law_(self) -> Law:
        check_is_fitted(self)
        if not isinstance(self._law, Law):
            with _one_thread(True):
                self._law = self._model.law(self._law)
        return self._law

    def collapse(self, X: Any, y: Any) -> pd.DataFrame:
        """The data in the terms of ``law_``: a column for each group, then ``y / scale``."""
        law, model = self.law_, self._model
        table = self._table(model.setting, X, y)
        relative, symbols = table[:, :-1] / model.references[:-1], model.symbols
        frame = pd.DataFrame({str(g): symbols.evaluate(g, relative) for g in law.groups})
        inverse = Monomial(tuple((name, -power) for name, power in law.scale.powers))
        label = times(symbol(law.target), inverse)
        with np.errstate(divide="ignore", invalid="ignore"):
            frame[label] = table[:, -1] / symbols.evaluate(law.scale, relative)
        return frame

    def summary(self) -> str:
        """The analysis, the hidden constants, the law and the accuracy, in words."""
        law = self.law_
        lines = [self.analysis_.describe(law.target)]
        lines += [f"Hidden constant {constant}" for constant in self.hidden_constants_]
        if self.hidden_constants == "auto" and not self.hidden_constants_:
            lines.append("Hidden constants: these data ask for none.")
        lines += [f"Law: {law}", f"Left-out error of the law: {law.accuracy}"]
        lines.append(f"Left-out error of the model: {self.accuracy_}")
        lines += law.cautions(self.accuracy_)
        if len(self.outliers_):
            lines.append(f"Outliers set aside, and ignored by R^2: {len(self.outliers_)}")
        return "\n".join(lines)

    def _predict(self, X: Any, level: float | None) -> np.ndarray:
        check_is_fitted(self)
        setting = self._model.setting
        values = setting.columns.to_si(X, type(self).__name__)
        return setting.target_unit.from_si(self._model.predict(values, level))

    def _table(self, setting: Setting, X: Any, y: Any) -> np.ndarray:
        """The inputs and then the target, in SI."""
        values, target = setting.columns.to_si(X, type(self).__name__), self._target(setting, y)
        if len(target) != len(values):
            raise InputError(f"X has {len(values)} rows, but y has {len(target)}.")
        return np.column_stack([values, target])

    def _target(self, setting: Setting, y: Any) -> np.ndarray:
        undeclared = self.target_units is None
        return target_to_si(y, setting.target_name, setting.target_unit, read_header=undeclared)

    def _n_hidden(self) -> int | None:
        count = self.hidden_constants
        if isinstance(count, str) and count == "auto":
            return None
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"`hidden_constants` must be a count or 'auto'; got {count!r}.")
        return int(count)

    def _signed_positions(self, columns: Columns) -> list[int]:
        names = [] if self.signed is None else self.signed
        names = [names] if isinstance(names, str | Integral) else list(names)
        if strays := [name for name in names if name not in columns.names]:
            hint = did_you_mean(strays[0], columns.names)
            raise InputError(f"`signed` names {strays[0]!r}, which is not a column. {hint}")
        return [columns.names.index(name) for name in names]

    def _adopt(self, model: Model, law: Law | np.ndarray) -> None:
        """Expose a fitted model. Until the law is asked for, the rows for it stand in its place."""
        setting = model.setting
        self._model, self._law = model, law
        self.analysis_ = analyse(
            setting.columns.dimensions,
            {name: dimension for name, (_, dimension) in model.constants.items()},
            setting.target_unit.dimension,
            notes_on([*setting.columns.units, setting.target_unit]),
        )
        self.units_ = dict(zip(setting.columns.names, setting.columns.units, strict=True))
        self.target_units_ = setting.target_unit
        self.groups_ = list(self.analysis_.groups)
        self.irrelevant_ = list(self.analysis_.irrelevant)
        self.hidden_constants_ = list(model.hidden)
        self.accuracy_ = model.accuracy
        self.outliers_ = model.outliers
        self.estimator_ = model.inner.estimator if isinstance(model.inner, Borrowed) else None

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        storage.check_storable(self._model)
        state, arrays = storage.export(self._model, self.law_)
        state["hidden_constants"] = self.hidden_constants
        columns = self._model.setting.columns
        state["signed"] = [columns.names[j] for j in self._signed_positions(columns)] or None
        state["random_state"] = (
            self.random_state if isinstance(self.random_state, Integral) else None
        )
        state["feature_names"] = list(getattr(self, "feature_names_in_", []))
        return state, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model, law = storage.restore(state, arrays)
        columns, known = model.setting.columns, model.setting.known
        self = cls(
            units=dict(zip(columns.names, map(str, columns.units), strict=True)),
            target_units=str(model.setting.target_unit),
            constants={name: f"{value!r} {d}" for name, (value, d) in known.items()} or None,
            **{key: state[key] for key in ("hidden_constants", "signed", "random_state")},
        )
        self._adopt(model, law)
        remember_features(self, pd.DataFrame(columns=state["feature_names"] or [0]), columns)
        return self


def _one_thread(wanted: bool) -> threadpool_limits:
    """Threads slow small matrices down, and would let the result depend on their number."""
    return threadpool_limits(1 if wanted else None, user_api="blas")
