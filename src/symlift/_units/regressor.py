"""The scikit-learn estimator for regression that is covariant in units."""

import warnings
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.containers import native
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._core.threads import one_thread
from symlift._dimensions.analysis import analyse, notes_on, read_constants, times
from symlift._dimensions.columns import (
    Columns,
    check_constants,
    declared_target,
    remember_features,
    target_to_si,
    without_error_bars,
)
from symlift._dimensions.dimension import Monomial, symbol
from symlift._dimensions.headers import did_you_mean
from symlift._units import storage
from symlift._units.collapse.law import Law
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.checks import FEWEST_ROWS
from symlift._units.fitting import Options, Samples, fit_model
from symlift._units.gp.fitting import Borrowed
from symlift._units.laws.formula import Formula
from symlift._units.model import Model, Setting
from symlift._units.sources import leave_sources_out, read_sources
from symlift._units.summary import describe_fit, describe_sources, formula_cautions
from symlift._units.temperatures import settle_zeros


class UnitsRegressor(Storable, RegressorMixin, BaseEstimator):
    """Regression whose answer does not depend on the units in which the data are written.

    The model is ``y = scale(x) * f(groups(x))``: a product of powers with the target's dimension,
    times a learned function of the dimensionless groups [1]_. It can find a dimensional constant
    that the table lacks, and it searches for a closed formula when you ask for one.

    Rows that repeat one set-up count as one *design point* in every error, interval and test.

    Parameters
    ----------
    units : mapping, list or str, optional
        The unit of each column: by name, in order, or one for all. It may be left out for Pint
        quantities and for headers such as ``speed [m/s]``.
    target_units : str, optional
        The unit of ``y`` and of the predictions, which may be left out likewise.
    constants : mapping, optional
        Known constants, such as ``{"c": "299792458 m/s"}``.
    hidden_constants : int or "auto", default=0
        How many unknown dimensional constants to find. ``"auto"`` adds one only where the
        evidence asks for it.
    estimator : scikit-learn regressor, optional
        Learns f, in place of the default: a Gaussian process that sets gross outliers aside.
    signed : list, optional
        Columns that have one sign in training, but may be zero or have the other sign later.
    find_formula : bool, default=True
        Whether ``formula_``, ``summary`` and ``save`` may search for a closed formula. The search
        takes seconds, runs once, on first use, and never changes the predictions.
    random_state : int, Generator or None, default=0
        Picks the rows on which settings and formulas are chosen, and seeds an unseeded
        ``estimator``. It is fixed by default, as two fits agree across units only if they share it.
    verbose : bool, default=False
        Show the progress of the search for constants, and of leaving out sources.

    Attributes
    ----------
    formula_ : sympy.Expr or None
        The target in SI, with symbols named as the columns and constants, which are in SI too.
        It is None if no short formula fits, and reading it warns if the data leave doubts about
        the formula. A column without a name is ``x0``, ``x1`` and so on.
    formulas_ : list of Formula
        Up to five formulas, each with its LaTeX, standard errors and held-out error. The first is
        the best for its length, and is ``formula_`` if its ``fits`` is true.
    law_ : Law
        The scale and the one or two groups that collapse the data, whether or not a formula fits.
        It takes a few seconds on first use.
    hidden_constants_ : list of HiddenConstant
        The constants that were found, each with its evidence and any doubts.
    accuracy_ : Accuracy
        How well each design point is predicted when it is left out.
    unseen_accuracy_ : Accuracy or None
        How well rows are predicted when their whole ``source`` is left out.
    source_accuracy_ : dict
        The same for each source. It is empty unless ``fit`` was given a ``source``.
    n_design_points_ : int or None
        The number of distinct set-ups among the training rows.
    outliers_ : ndarray
        Positions of the training rows that were set aside.
    analysis_ : Analysis
        What units alone say, with the hidden constants included.
    groups_ : list of Monomial
        A basis of the dimensionless groups.
    irrelevant_ : list
        Columns that units rule out as causes, if the list of inputs is complete.
    units_ : dict
        How each column's unit was read: its ``dimension``, and its ``scale`` and ``offset`` to SI.
    target_units_ : Unit
        The same for the target.
    estimator_ : regressor or None
        The fitted clone of ``estimator``.

    References
    ----------
    .. [1] Villar, Hogg, Yao, Kevrekidis and Schölkopf, "The passive symmetries of machine
       learning".

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import UnitsRegressor
    >>> h, g = np.random.default_rng(0).uniform(1, 10, (2, 20))
    >>> model = UnitsRegressor({"h": "m", "g": "m/s^2"}, "s")
    >>> model.fit({"h": h, "g": g}, np.sqrt(2 * h / g)).formula_
    sqrt(2)*sqrt(h)/sqrt(g)
    >>> model.predict({"h [km]": [0.2], "g": [1.0]}).round(3)
    array([20.])
    """

    _law: Law | None
    _formulas: list[Formula] | None
    _samples: Samples | None  # None in a model that was loaded from a file

    def __init__(
        self,
        units: Any = None,
        target_units: Any = None,
        constants: Any = None,
        hidden_constants: int | str = 0,
        estimator: Any = None,
        *,
        signed: Any = None,
        find_formula: bool = True,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.units = units
        self.target_units = target_units
        self.constants = constants
        self.hidden_constants = hidden_constants
        self.estimator = estimator
        self.signed = signed
        self.find_formula = find_formula
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, *, source: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, data frame or mapping
            The inputs, one row for each measurement. Columns may be Pint quantities. One that
            holds the error of another, such as ``h_err`` beside ``h``, is never an input.
        y : array, series or quantity
            The target.
        source : array of labels, optional
            The laboratory, material or batch of each row. The model is then also fitted without
            each source in turn, in ten fits at most, to give ``unseen_accuracy_``. Formulas, their
            standard errors and hidden constants then allow for a bias in each source.

        Returns
        -------
        self
        """
        X, y = native(X), native(y)
        n_hidden = self._n_hidden()
        if y is None:
            raise InputError("UnitsRegressor requires y to be passed, but the target y is None.")
        name, unit = declared_target(y, self.target_units)
        inputs, units = without_error_bars(X, self.units, name, unit)
        columns = Columns.declared(inputs, units)
        given = read_constants(self.constants, columns.names)
        known = {name: (u.to_si(number), u.dimension) for name, (number, u) in given.items()}
        while name in (*columns.names, *known):
            name += "_"
        setting = Setting(columns, name, unit, known)
        table = self._table(setting, X, y)
        if len(table) < FEWEST_ROWS:
            raise InputError(f"X has {len(table)} sample(s); a fit needs at least {FEWEST_ROWS}.")
        if not table[:, -1].any():
            raise InputError(f"The target {name!r} is zero in every row: there is nothing to fit.")
        numbers, labels = (None, []) if source is None else read_sources(source, len(table))
        options = Options(self._signed_positions(columns), n_hidden, self.estimator, self.verbose)
        rng, unseen, each = generator(self.random_state), None, list[Accuracy]()
        with one_thread(self.estimator is None):
            if (settled := settle_zeros(setting, table, options)) != setting:
                setting, table = settled, self._table(settled, X, y)
            model, self._samples = fit_model(setting, table, options, rng, numbers)
            if numbers is not None:
                unseen, each = leave_sources_out(model, table, numbers, options, rng)
        self._adopt(model, unseen, dict(zip(labels, each, strict=True)))
        self._law = self._formulas = None
        remember_features(self, inputs, columns)
        if model.hidden and (doubts := model.hidden[0].doubts):
            reasons = " Also, ".join(doubts)
            warnings.warn(f"The data cannot decide the hidden constant: {reasons}", stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target: the median of what a new measurement would give.

        It warns of rows that are not ``in_range``, where it leans on the simplest law that the
        training data support.

        Parameters
        ----------
        X : array, data frame or mapping
            Named columns are matched by name. Plain numbers are taken to be in ``units``, while
            Pint quantities, and columns whose headers name another unit, are converted. A column
            that gives one of the ``constants`` another value is refused.

        Returns
        -------
        ndarray of shape (n_samples,)
            Plain numbers in ``target_units``.
        """
        return self._predict(X, None)

    def predict_interval(self, X: Any, *, level: float = 0.95) -> np.ndarray:
        """Give bounds that hold a new measurement with probability ``level``.

        They are calibrated on held-out training errors, so the promise is for rows that are
        ``in_range``. Beyond that they widen, but promise nothing. They are infinite where a group
        that never varied in training has another value.

        Parameters
        ----------
        X : array, data frame or mapping
            As for ``predict``.
        level : float, default=0.95

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"`level` must lie between 0 and 1, such as 0.95; got {level!r}.")
        return self._predict(X, level)

    def in_range(self, X: Any) -> np.ndarray:
        """Mark the rows whose dimensionless groups the training data cover.

        The columns themselves may lie far outside their training ranges, as they do when a scale
        model stands for the real thing.

        Parameters
        ----------
        X : array, data frame or mapping
            As for ``predict``.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        check_is_fitted(self)
        if not self._model.extrapolation:
            raise InputError(
                "This model comes from a file of format version 1, which does not record the range "
                "of the training data. Fit it again to use `in_range`."
            )
        return self._model.in_range(self._inputs(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions. ``y`` may be a Pint quantity."""
        check_is_fitted(self)
        setting = self._model.setting
        y = setting.target_unit.from_si(self._target(setting, y))
        return super().score(X, y, native(sample_weight))

    @property
    def law_(self) -> Law:
        check_is_fitted(self)
        if self._law is None:
            assert self._samples
            with one_thread():
                self._law = self._model.law(self._samples.with_outliers)
        return self._law

    @property
    def formulas_(self) -> list[Formula]:
        check_is_fitted(self)
        if self._formulas is None and self._samples and self.find_formula:
            rows = self._samples
            with one_thread():
                self._formulas = self._model.formulas(rows.clean, rows.source, rows.outliers)
        return list(self._formulas or [])

    @property
    def formula_(self) -> Any:
        formulas = self.formulas_
        if not (formulas and formulas[0].fits):
            return None
        for caution in formula_cautions(formulas):
            warnings.warn(caution, stacklevel=2)
        return formulas[0].expression

    def collapse(self, X: Any, y: Any) -> pd.DataFrame:
        """Give the data in the terms of ``law_``: a column for each group, then ``y / scale``."""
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
        """Describe the analysis, the hidden constants, the formula and the accuracy in words."""
        lines = [self.analysis_.describe(self.law_.target)]
        lines += [f"Hidden constant {constant}" for constant in self.hidden_constants_]
        if self.hidden_constants == "auto" and not self.hidden_constants_:
            lines.append("Hidden constants: these data ask for none.")
        lines += describe_fit(self._model, self.law_, self.formulas_)
        lines += describe_sources(self.unseen_accuracy_, self.source_accuracy_)
        return "\n".join(lines)

    def _predict(self, X: Any, level: float | None) -> np.ndarray:
        check_is_fitted(self)
        predicted = self._model.predict(self._inputs(X), level)
        return self._model.setting.target_unit.from_si(predicted)

    def _inputs(self, X: Any) -> np.ndarray:
        model = self._model
        check_constants(X, self.constants)
        return model.setting.columns.to_si(X, type(self).__name__, model.references)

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

    def _adopt(self, model: Model, unseen: Accuracy | None, each: dict[Hashable, Accuracy]) -> None:
        setting, self._model = model.setting, model
        self.unseen_accuracy_, self.source_accuracy_ = unseen, each
        self.n_design_points_ = model.n_design_points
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
        state, arrays = storage.export(self._model, self.law_, self.formulas_)
        state |= storage.export_sources(self.unseen_accuracy_, self.source_accuracy_)
        state["find_formula"] = bool(self.find_formula)
        if self.constants:  # a plain column of a constant is in the unit that it was given in
            given = read_constants(self.constants, ())
            state["constants"] = {name: f"{x!r} {unit}" for name, (x, unit) in given.items()}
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
        model, law, formulas = storage.restore(state, arrays)
        columns, known = model.setting.columns, model.setting.known
        in_si = {name: f"{value!r} {d}" for name, (value, d) in known.items()}
        self = cls(
            units=dict(zip(columns.names, map(str, columns.units), strict=True)),
            target_units=str(model.setting.target_unit),
            constants=state.get("constants", in_si) or None,
            **{key: state[key] for key in ("hidden_constants", "signed", "random_state")},
            find_formula=state["find_formula"],
        )
        self._adopt(model, *storage.restore_sources(state))
        self._law, self._formulas, self._samples = law, formulas, None
        remember_features(self, pd.DataFrame(columns=state["feature_names"] or [0]), columns)
        return self
