"""The scikit-learn estimator for regression that is covariant in units."""

import sys
import warnings
from collections.abc import Hashable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.data.containers import native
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
from symlift._units.error_bars import (
    bars_to_si,
    checked_bars,
    column_of_bars,
    nominal,
    without_errors,
)
from symlift._units.fitting import DesignTable, Options, fit_model
from symlift._units.formulas.discovery import MOST_ROWS, Reference, find_formulas
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import Measurements
from symlift._units.given_model import GivenModel, fit_given_model, measurements
from symlift._units.gp.fitting import Borrowed
from symlift._units.model import Model, Setting
from symlift._units.sources import leave_sources_out, read_sources
from symlift._units.summary import (
    describe_formulas,
    describe_model,
    describe_sources,
    formula_cautions,
)
from symlift._units.temperatures import settle_zeros


class UnitsRegressor(Storable, RegressorMixin, BaseEstimator):
    """Regression whose answer does not depend on the units in which the data are written.

    The model is ``y = scale(x) * f(groups(x))``: a product of powers with the target's dimension,
    times a learned function of the dimensionless groups [1]_. It can find a dimensional constant
    that the table lacks, and it searches for a closed formula when you ask for one. Given a
    ``formula`` of your own, it fits that instead.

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
    formula : str, optional
        Your own formula, such as ``"a + b*exp(-t/tau)"``, which then is the model. Names that are
        no columns or constants are its parameters. They need no starting values, and their units
        follow from the formula. The text is parsed, and never evaluated as Python.
    per_source : list of str, optional
        Parameters of ``formula`` that take a value for each ``source``, such as a run's amplitude.
    signed : list, optional
        Columns that have one sign in training, but may be zero or have the other sign later.
    find_formula : bool, default=True
        Whether to search for a closed formula. ``fit`` does not: the first use of ``formulas_``,
        ``formula_``, ``summary`` or ``save`` does, once. It never changes the predictions.
    random_state : int, Generator or None, default=0
        Picks the rows on which settings and formulas are chosen, and seeds an unseeded
        ``estimator``. It is fixed by default, as two fits agree across units only if they share it.
    verbose : bool or None, default=None
        Whether to show the progress of searches, and of leaving out sources. By default, only the
        search for a formula shows it, and only on a terminal.

    Attributes
    ----------
    hidden_constants_ : list of HiddenConstant
        The constants that were found, each with its evidence and any doubts.
    accuracy_ : Accuracy
        How well each design point is predicted when it is left out.
    unseen_accuracy_ : Accuracy or None
        How well rows are predicted when their ``source`` is left out. None with a ``formula``.
    source_accuracy_ : dict
        The same for each source. It is empty unless ``fit`` was given a ``source``.
    n_design_points_ : int or None
        The number of distinct set-ups among the training rows.
    outliers_ : ndarray
        Positions of the training rows that were set aside. A ``formula`` is fitted to all rows.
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

    With a formula of your own, and error bars:

    >>> t, T = [0, 2, 5, 10, 20, 40], [90.2, 75.1, 57.3, 40.4, 25.6, 20.4]
    >>> model = UnitsRegressor({"t": "min"}, "degC", formula="a + b*exp(-t/tau)")
    >>> print(model.fit({"t": t}, T, sigma=0.3).formulas_[0])
    y = a + b*exp(-t/tau), a = 19.9(3) degC, b = 70.4(3) K, tau = 8.03(11) min
    """

    _law: Law | None
    _formulas: list[Formula] | None
    _samples: DesignTable | None  # for the law and, with the next, None in a model from a file
    _rows: tuple[Measurements, np.ndarray] | None  # for the search, with a mask of the outliers

    def __init__(
        self,
        units: Any = None,
        target_units: Any = None,
        constants: Any = None,
        hidden_constants: int | str = 0,
        estimator: Any = None,
        *,
        formula: str | None = None,
        per_source: Any = None,
        signed: Any = None,
        find_formula: bool = True,
        random_state: Seed = 0,
        verbose: bool | None = None,
    ) -> None:
        self.units = units
        self.target_units = target_units
        self.constants = constants
        self.hidden_constants = hidden_constants
        self.estimator = estimator
        self.formula = formula
        self.per_source = per_source
        self.signed = signed
        self.find_formula = find_formula
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sigma: Any = None, *, source: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, data frame or mapping
            The inputs, one row for each measurement. Columns may be Pint quantities. One that
            holds the error of another, such as ``h_err`` beside ``h``, is never an input.
        y : array, series or quantity
            The target.
        sigma : number, str, array, series or quantity, optional
            The target's error bars, in ``target_units`` unless they name a unit, as ``"0.2 K"`` and
            ``"3%"`` do. They weigh every fit, and standard errors are then absolute. By default
            they come from ``y`` if it holds ``uncertainties`` values, or from a column such as
            ``h_err``.
        source : array of labels, optional
            The laboratory, material or batch of each row. The model is then also fitted without
            each source in turn, in ten fits at most, to give ``unseen_accuracy_``. Formulas, their
            standard errors and hidden constants then allow for a bias in each source.

        Returns
        -------
        self
        """
        n_hidden, rng = self._n_hidden(), generator(self.random_state)
        inputs, setting, table = self._read(X, y)
        sigma = self._bars(setting, X, y, sigma, table[:, -1])
        numbers, labels = (None, []) if source is None else read_sources(source, len(table))
        per_source, unseen, each = self._per_source(), None, dict[Hashable, Accuracy]()
        if per_source and (self.formula is None or source is None):
            raise InputError("`per_source` needs a `formula`, and the `source` of each row.")
        if self.formula is not None and self.estimator is not None:
            raise InputError("A `formula` is the whole model, so it leaves no use for `estimator`.")
        if self.formula is not None:
            with one_thread():
                given = fit_given_model(
                    self.formula, setting, table, sigma, numbers, labels, per_source, rng
                )
            self._adopt(given, unseen, each)
            remember_features(self, inputs, setting.columns)
            return self
        signed = self._signed_positions(setting.columns)
        options = Options(signed, n_hidden, self.estimator, bool(self.verbose))
        with one_thread(self.estimator is None):
            if (settled := settle_zeros(setting, table, options, sigma)) != setting:
                setting, table = settled, self._table(settled, X, y)
            model, samples = fit_model(setting, table, options, rng, numbers, sigma)
            if numbers is not None:
                unseen, accuracies = leave_sources_out(model, table, numbers, options, rng, sigma)
                each = dict(zip(labels, accuracies, strict=True))
        self._adopt(model, unseen, each)
        self._samples = samples
        if self.find_formula:
            self._rows = _rows_to_search(model, table, sigma, numbers, rng)
        remember_features(self, inputs, setting.columns)
        if model.hidden and (doubts := model.hidden[0].doubts):
            reasons = " Also, ".join(doubts)
            warnings.warn(f"The data cannot decide the hidden constant: {reasons}", stacklevel=2)
        return self

    def _read(self, X: Any, y: Any) -> tuple[Any, Setting, np.ndarray]:
        """The inputs without any error bars, what was declared of them, and the rows in SI."""
        if y is None:
            raise InputError("UnitsRegressor requires y to be passed, but the target y is None.")
        X, y = nominal(native(X)), without_errors(native(y))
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
        return inputs, setting, table

    def _bars(
        self, setting: Setting, X: Any, y: Any, sigma: Any, target: np.ndarray
    ) -> np.ndarray | None:
        """The error bar of each SI ``target``, if any were given."""
        name, unit = setting.target_name, setting.target_unit
        if sigma is not None:
            return bars_to_si(sigma, None, unit, target)
        if (upper := without_errors(y, shift=1)) is not y:
            return checked_bars(self._target(setting, upper) - target)
        column = column_of_bars(nominal(native(X)), self.units, name, unit)
        return None if column is None else bars_to_si(*column, unit, target)

    def predict(self, X: Any, *, source: Hashable = None) -> np.ndarray:
        """Predict the target: the median of what a new measurement would give.

        It warns of rows that are not ``in_range``, where it leans on the simplest law that the
        training data support, or on your ``formula``.

        Parameters
        ----------
        X : array, data frame or mapping
            Named columns are matched by name. Plain numbers are taken to be in ``units``, while
            Pint quantities, and columns whose headers name another unit, are converted. A column
            that gives one of the ``constants`` another value is refused.
        source : label, optional
            The source whose ``per_source`` parameters to use. By default, their means.

        Returns
        -------
        ndarray of shape (n_samples,)
            Plain numbers in ``target_units``.
        """
        return self._predict(X, None, source)

    def predict_interval(
        self, X: Any, *, level: float = 0.95, source: Hashable = None
    ) -> np.ndarray:
        """Give bounds that hold a new measurement with probability ``level``.

        They are calibrated on held-out training errors, so the promise is for rows that are
        ``in_range``. Beyond that they widen, but promise nothing. They are infinite where a group
        that never varied in training has another value. Those of your own ``formula`` come from
        the noise and the errors of its parameters.

        Parameters
        ----------
        X : array, data frame or mapping
            As for ``predict``.
        level : float, default=0.95
        source : label, optional
            As for ``predict``.

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"`level` must lie between 0 and 1, such as 0.95; got {level!r}.")
        return self._predict(X, level, source)

    def in_range(self, X: Any) -> np.ndarray:
        """Mark the rows whose dimensionless groups the training data cover.

        The columns themselves may lie far outside their training ranges, as they do when a scale
        model stands for the real thing. With your own ``formula``, its columns must be in range.

        Parameters
        ----------
        X : array, data frame or mapping
            As for ``predict``.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        check_is_fitted(self)
        if self._model.n_design_points is None:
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
    def law_(self) -> Law | None:
        """The scale and the one or two groups that collapse the data, with or without a formula.

        It takes a few seconds on first use. It is None if you gave a ``formula``.
        """
        check_is_fitted(self)
        if self._law is None and self._samples and isinstance(self._model, Model):
            with one_thread():
                self._law = self._model.law(self._samples.table, self._samples.sigma)
        return self._law

    @property
    def formulas_(self) -> list[Formula]:
        """Your own ``formula``, or up to five that a search found, with the best first.

        The first use starts the search, which takes a few seconds and fits at most 3000 formulas.
        """
        check_is_fitted(self)
        if isinstance(model := self._model, GivenModel):
            return [model.formula]
        if self._formulas is None and self._rows:
            rows, outliers = self._rows
            reference = Reference(model.accuracy, outliers, model.description_length)
            on_terminal = sys.stderr is not None and sys.stderr.isatty()
            verbose = on_terminal if self.verbose is None else self.verbose
            with one_thread():
                self._formulas = find_formulas(rows, model.hidden, reference, verbose)
        return list(self._formulas or [])

    @property
    def formula_(self) -> Any:
        """The first of ``formulas_`` in SymPy, or None if no short formula fits.

        The target, the columns and the constants are in SI, and a column without a name is ``x0``,
        ``x1`` and so on. Reading it warns if the data leave doubts about the formula.
        """
        formulas = self.formulas_
        if not (formulas and (formulas[0].fits or formulas[0].given)):
            return None
        for caution in formula_cautions(formulas):
            warnings.warn(caution, stacklevel=2)
        return formulas[0].expression

    def collapse(self, X: Any, y: Any) -> pd.DataFrame:
        """Give the data in the terms of ``law_``: a column for each group, then ``y / scale``."""
        law, model = self.law_, self._model
        if law is None or isinstance(model, GivenModel):
            raise InputError("A model with your own `formula` has no collapse. Fit one without it.")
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
        law, model = self.law_, self._model
        if law is None or isinstance(model, GivenModel):
            notes = [f"Note: {note}" for note in self.analysis_.notes]
            return "\n".join([*describe_formulas(self.formulas_), *notes])
        lines = [self.analysis_.describe(law.target)]
        lines += [f"Hidden constant {constant}" for constant in self.hidden_constants_]
        if self.hidden_constants == "auto" and not self.hidden_constants_:
            lines.append("Hidden constants: these data ask for none.")
        lines += describe_formulas(self.formulas_) + describe_model(model, law)
        lines += describe_sources(self.unseen_accuracy_, self.source_accuracy_)
        return "\n".join(lines)

    def _predict(self, X: Any, level: float | None, source: Hashable) -> np.ndarray:
        check_is_fitted(self)
        model, values = self._model, self._inputs(X)
        if source is not None and not (self._per_source() and pd.api.types.is_scalar(source)):
            raise InputError("`source` must be one label, of a model with `per_source` parameters.")
        if isinstance(model, GivenModel):
            return self.target_units_.from_si(model.predict(values, level, source))
        return self.target_units_.from_si(model.predict(values, level))

    def _rows_as_fitted(self, X: Any, y: Any, sigma: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The inputs and the target in SI, and the error bars, for a figure."""
        table = self._table(setting := self._model.setting, X, y)
        return table, self._bars(setting, X, y, sigma, table[:, -1])

    def _inputs(self, X: Any) -> np.ndarray:
        model = self._model
        check_constants(X := nominal(X), self.constants)
        return model.setting.columns.to_si(X, type(self).__name__, model.references)

    def _table(self, setting: Setting, X: Any, y: Any) -> np.ndarray:
        """The inputs and then the target, in SI."""
        values = setting.columns.to_si(nominal(X), type(self).__name__)
        target = self._target(setting, y)
        if len(target) != len(values):
            raise InputError(f"X has {len(values)} rows, but y has {len(target)}.")
        return np.column_stack([values, target])

    def _target(self, setting: Setting, y: Any) -> np.ndarray:
        undeclared = self.target_units is None
        y = without_errors(native(y))
        return target_to_si(y, setting.target_name, setting.target_unit, read_header=undeclared)

    def _n_hidden(self) -> int | None:
        count = self.hidden_constants
        if isinstance(count, str) and count == "auto":
            return None
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"`hidden_constants` must be a count or 'auto'; got {count!r}.")
        return int(count)

    def _per_source(self) -> list[str]:
        names = [] if self.per_source is None else self.per_source
        return list(dict.fromkeys([names] if isinstance(names, str) else map(str, names)))

    def _signed_positions(self, columns: Columns) -> list[int]:
        names = [] if self.signed is None else self.signed
        names = [names] if isinstance(names, str | Integral) else list(names)
        if strays := [name for name in names if name not in columns.names]:
            hint = did_you_mean(strays[0], columns.names)
            raise InputError(f"`signed` names {strays[0]!r}, which is not a column. {hint}")
        return [columns.names.index(name) for name in names]

    def _adopt(
        self, model: Model | GivenModel, unseen: Accuracy | None, each: dict[Hashable, Accuracy]
    ) -> None:
        setting, self._model = model.setting, model
        self._law = self._formulas = self._samples = self._rows = None
        self.unseen_accuracy_, self.source_accuracy_ = unseen, each
        self.n_design_points_, self.accuracy_ = model.n_design_points, model.accuracy
        self.hidden_constants_, self.outliers_, self.estimator_ = [], np.empty(0, int), None
        constants = setting.known
        if isinstance(model, Model):
            constants, self.outliers_ = model.constants, model.outliers
            self.hidden_constants_ = list(model.hidden)
            self.estimator_ = model.inner.estimator if isinstance(model.inner, Borrowed) else None
        self.analysis_ = analyse(
            setting.columns.dimensions,
            {name: dimension for name, (_, dimension) in constants.items()},
            setting.target_unit.dimension,
            notes_on([*setting.columns.units, setting.target_unit]),
        )
        self.units_ = dict(zip(setting.columns.names, setting.columns.units, strict=True))
        self.target_units_ = setting.target_unit
        self.groups_ = list(self.analysis_.groups)
        self.irrelevant_ = list(self.analysis_.irrelevant)

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        storage.check_storable(model := self._model)
        # Labels that JSON cannot hold, such as dates, are kept as text.
        sources: list[tuple[Hashable, Accuracy]] = [
            (label if isinstance(label, str | int | float) else str(label), accuracy)
            for label, accuracy in self.source_accuracy_.items()
        ]
        formulas = [] if isinstance(model, GivenModel) else self.formulas_
        findings = storage.StoredResults(self.law_, formulas, self.unseen_accuracy_, sources)
        state, arrays = storage.export(model, findings)
        # A plain column of a constant is in the unit that the constant was given in.
        given, columns = read_constants(self.constants, ()), model.setting.columns
        setup = self._export_setup(
            units=None,  # the setting holds these
            target_units=None,
            constants={name: f"{x!r} {unit}" for name, (x, unit) in given.items()} or None,
            signed=[columns.names[j] for j in self._signed_positions(columns)] or None,
            per_source=self._per_source() or None,
        )
        return state | setup, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model, findings = storage.restore(state, arrays, state["parameters"]["formula"] is not None)
        columns, known = model.setting.columns, model.setting.known
        self = cls._restore_setup(state, len(columns.names))
        self.units = dict(zip(columns.names, map(str, columns.units), strict=True))
        self.target_units = str(model.setting.target_unit)
        self.constants = self.constants or {n: f"{x!r} {d}" for n, (x, d) in known.items()} or None
        self._adopt(model, findings.unseen_accuracy, dict(findings.sources))
        self._law, self._formulas = findings.law, findings.formulas
        return self


def _rows_to_search(
    model: Model,
    table: np.ndarray,
    sigma: np.ndarray | None,
    source: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[Measurements, np.ndarray]:
    """Distinct rows, with their design points in random order, and a mask of the outliers."""
    rows, distinct = measurements(model.setting, table, sigma, source)
    places = rng.permutation(rows.point.max() + 1)[rows.point[distinct]]
    order = distinct[np.argsort(places, kind="stable")][:MOST_ROWS]
    return replace(rows.take(order), constants=model.constants), np.isin(order, model.outliers)
