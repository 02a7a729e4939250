"""Any scikit-learn model, made invariant under a group."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from symlift._core.errors import InputError, whole_number
from symlift._core.random import Seed, generator
from symlift._core.verdict import Verdict
from symlift._dimensions.quantities import as_fitted
from symlift._equivariant.invariant_features import Table, acting_on, given_group, read_table
from symlift._groups.group import Group, trivial_group
from symlift._groups.invariants import Invariants, Polynomials
from symlift._groups.permutations import SignedPermutations
from symlift._symmetry.continuous.inputs import check_lengths, codes, label_units, read_labels
from symlift._symmetry.finder import SymmetryFinder

_MOST_AVERAGED = 256  # elements; a prediction takes that many times as long
_MOST_CELLS = 2_000_000  # in the enlarged training table
_MOST_KERNEL_ROWS = 8000  # whose kernel matrix takes 0.5 GB


def _has(method: str) -> Callable[["Symmetrized"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _weight_option(estimator: Any) -> str:
    """The argument of ``fit`` that takes the weights. A pipeline wants the name of its step."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, step = estimator.steps[-1]
        return f"{name}__{_weight_option(step)}"
    return "sample_weight"


class Symmetrized(MetaEstimatorMixin, BaseEstimator):
    """Make a regressor or classifier exactly invariant: it predicts the same for x and ``g @ x``.

    Under a small group, the model is trained on every image of each row, and its predictions for
    the images are averaged. Under a large one, exchangeable columns are sorted first. Under a
    continuous one, the model sees invariant polynomials in place of the columns.

    Parameters
    ----------
    estimator : scikit-learn regressor or classifier
        It is cloned. Put any scaler inside it, in a pipeline, since the group acts on the raw X.
    group : Group or "auto", default="auto"
        ``"auto"`` runs :class:`SymmetryFinder` on the training rows, and keeps its group only if
        that lowers the error in a cross-validation. With few labels, find the group on unlabelled
        rows and pass it here.
    max_rows : int, optional
        The most training rows that the images may make; beyond it, each row gets a random few. The
        default is 8000 for a model with a ``kernel``, and otherwise two million cells.
    random_state : int, Generator or None, default=0
        The seed for the search and for the choice of images.

    Attributes
    ----------
    group_ : Group
        The group that predictions respect. If it is trivial, this is the plain model.
    estimator_ : estimator
        The fitted clone.
    method_ : {"orbit", "sorting", "invariants"}
        How the rows reach the model. Any finite part that remains is averaged over.
    verdict_ : Verdict or None
        With ``group="auto"``, what was found, and whether it was kept.
    classes_ : ndarray
        The classes of a classifier.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        The names of those columns, if they have names.

    Notes
    -----
    Put a grid search around this estimator, and not inside it. Inside, images of one row would
    fall on both sides of a split.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from symlift import Group, Symmetrized
    >>> X = np.random.default_rng(0).uniform(size=(200, 3))
    >>> model = Symmetrized(KNeighborsRegressor(), Group.named("S3")).fit(X, X.prod(axis=1))
    >>> first, second = model.predict([[0.2, 0.5, 0.9], [0.9, 0.2, 0.5]])
    >>> bool(np.isclose(first, second))
    True
    """

    units_in_: dict[str, Any]
    verdict_: Verdict | None

    def __init__(
        self,
        estimator: Any,
        group: Group | str = "auto",
        *,
        max_rows: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.group = group
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to rows and their labels.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, d)
            Columns that are only exchanged, or not moved at all, may hold words.
        y : array-like of shape (n_samples,) or (n_samples, m)
            Labels, which the group leaves unchanged.
        sample_weight : array-like of shape (n_samples,), optional
            Passed to the estimator, or to the last step of a pipeline, for every image of a row.
        groups : array-like of shape (n_samples,), optional
            With ``group="auto"``, rows that share a value need not be independent.

        Returns
        -------
        self : Symmetrized
        """
        if y is None:
            raise InputError("Symmetrized requires y to be passed, but the target y is None.")
        if self.max_rows is not None:
            whole_number(self.max_rows, "max_rows", least=1)
        table = read_table(self, X, reset=True)
        group, units, y = given_group(self, table), label_units(y), np.asarray(read_labels(y))
        if units:
            self.units_in_["y"] = units
        weights = None if sample_weight is None else np.asarray(sample_weight)
        check_lengths(len(table), y=y, sample_weight=weights, groups=groups)
        if is_classifier(self):
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
        rng = generator(self.random_state)
        self.verdict_ = None
        if group is None:
            group, self.verdict_ = self._find(table, y, weights, groups, rng)
        self._model = _Averaged(clone(self.estimator), group, table, self.max_rows)
        self.estimator_, self.method_ = self._model.fit(table, y, weights, rng), self._model.method
        self.group_ = group.on(table.columns) if isinstance(table, pd.DataFrame) else group
        if is_classifier(self):
            self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean prediction over the group, or for a classifier the most probable class."""
        table = self._read(X)
        return self._model.predict(table)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, averaged over the group."""
        table = self._read(X)
        return self._model.mean(self.estimator_.predict_proba, table)

    @available_if(lambda self: _has("decision_function")(self) and not _has("predict_proba")(self))
    def decision_function(self, X: Any) -> np.ndarray:
        """The decision function, averaged over the group, of a model with no probabilities."""
        table = self._read(X)
        return self._model.mean(self.estimator_.decision_function, table)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        predicted, y = self.predict(X), as_fitted(self, "y", read_labels(y), label_units(y))
        return float(metric(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.input_tags.allow_nan, True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        return read_table(self, X, reset=False)

    def _find(
        self, table: Table, y: np.ndarray, weights: Any, groups: Any, rng: np.random.Generator
    ) -> tuple[Group, Verdict]:
        """A group of the labels or else of the rows, which few labels may be too weak to show."""
        plain = trivial_group(table.shape[1], getattr(table, "columns", None))
        members = np.arange(len(y)) if groups is None else codes(groups, "groups")
        verdicts = []
        for search, labels in (("auto", y), ("permutations", None)):
            try:
                finder = SymmetryFinder(search, random_state=rng).fit(table, labels, groups=groups)
            except InputError as error:
                return plain, Verdict("inconclusive", f"No group was sought. {error}")
            if not (verdict := finder.verdict_).positive:
                verdicts.append(verdict)
                continue
            try:
                seed = int(rng.integers(2**31))
                errors = [
                    self._error(g, table, y, weights, members, seed) for g in (finder.group_, plain)
                ]
                outcome = (
                    f"In a cross-validation it gave {errors[0] / errors[1]:.2f} times the error"
                )
            except ValueError as error:  # such as a rare word that one fold has never seen
                errors, outcome = [1.0, 0.0], f"It could not be tried ({str(error).rstrip('.')})"
            if errors[0] <= errors[1]:
                return finder.group_, replace(verdict, message=f"{verdict} {outcome}, and is used.")
            verdicts.insert(0, Verdict("none", f"{verdict} {outcome}, so it is not used."))
        return plain, verdicts[0]

    def _error(
        self,
        group: Group,
        table: Table,
        y: np.ndarray,
        weights: Any,
        members: np.ndarray,
        seed: int,
    ) -> float:
        """The squared error, on as many folds as it takes to test 600 rows."""
        folds = GroupKFold(5, shuffle=True, random_state=seed).split(y, groups=members)
        total = np.finfo(float).tiny
        for train, test in islice(folds, -(-3000 // len(y))):
            model = _Averaged(clone(self.estimator), group, table, self.max_rows)
            known = None if weights is None else weights[train]
            estimator = model.fit(table.take(train, axis=0), y[train], known, generator(seed))
            new, truth = table.take(test, axis=0), y[test].reshape(len(test), -1)
            if not is_classifier(self):
                misses = model.predict(new).reshape(truth.shape) - truth
            elif hasattr(estimator, "predict_proba"):
                misses = model.mean(estimator.predict_proba, new) - (truth == estimator.classes_)
            else:
                misses = model.predict(new)[:, None] != truth
            total += np.average(
                (misses**2).sum(1), weights=None if weights is None else weights[test]
            )
        return float(total)


class _Averaged:
    """One estimator under one group: x ↦ mean over g of f(φ(g · canonical(x)))."""

    def __init__(self, estimator: Any, group: Group, table: Table, max_rows: int | None) -> None:
        self._estimator, (action, self._columns) = estimator, acting_on(group, table)
        kernel = any(name.split("__")[-1] == "kernel" for name in estimator.get_params())
        self._max_rows = max_rows or (
            _MOST_KERNEL_ROWS if kernel else _MOST_CELLS // table.shape[1]
        )
        self._action, inner, self.method = action, action.inner, "orbit"
        self._features: Polynomials | Invariants | None = None
        if isinstance(inner, SignedPermutations) and inner.remainder.order < inner.order:
            few = inner.order <= min(_MOST_AVERAGED, self._max_rows / len(table))
            inner, self.method = (inner, "orbit") if few else (inner.remainder, "sorting")
        if inner.order > _MOST_AVERAGED:
            self._features, self.method = Invariants(action), "invariants"
            self._elements = [None]
            return
        if group.dimension:
            self._features, self.method = Polynomials.of(action), "invariants"
        self._elements = [None, *inner.elements()[1:]]
        if self._features:  # a mirror that changes no invariant needs no copies
            # The training rows will not do for this test: they may happen to lie on the mirror.
            X = generator(0).standard_normal((50, action.n_features)) * action.spread()
            images = (self._features(action.move(X, g)) for g in inner.elements()[1:])
            if all(np.allclose(each, self._features(X), 1e-7, 0) for each in images):
                self._elements = [None]

    def fit(self, table: Table, y: np.ndarray, weights: Any, rng: np.random.Generator) -> Any:
        """The images of a row stand together, so that an unshuffled split keeps them together."""
        n, count = len(table), len(self._elements)
        copies = int(np.clip(self._max_rows // n, 1, count))
        used = rng.permuted(np.tile(np.arange(count) < copies, (n, 1)), axis=1)
        images = [
            self._view(table.take(np.flatnonzero(rows), axis=0), g)
            for g, rows in zip(self._elements, used.T, strict=True)
            if rows.any()
        ]
        origins = np.nonzero(used.T)[1]
        stacked = pd.concat(images) if isinstance(table, pd.DataFrame) else np.vstack(images)
        stacked = stacked.take(np.argsort(origins, kind="stable"), axis=0)
        options = (
            {} if weights is None else {_weight_option(self._estimator): weights.repeat(copies)}
        )
        self._estimator.fit(stacked, y.repeat(copies, axis=0), **options)
        return self._estimator

    def mean(self, method: Callable[[Table], np.ndarray], table: Table) -> np.ndarray:
        views = (self._view(table, element) for element in self._elements)
        return np.divide(sum(map(method, views)), len(self._elements))

    def predict(self, table: Table) -> np.ndarray:
        estimator = self._estimator
        if len(self._elements) == 1:
            return estimator.predict(self._view(table, None))
        if not is_classifier(estimator):
            return self.mean(estimator.predict, table)
        if hasattr(estimator, "predict_proba"):
            scores = self.mean(estimator.predict_proba, table)
        elif hasattr(estimator, "decision_function"):
            scores = self.mean(estimator.decision_function, table)
            scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        else:
            scores = self.mean(lambda X: estimator.predict(X)[:, None] == estimator.classes_, table)
        return estimator.classes_[scores.round(10).argmax(1)]  # rounding must not decide a tie

    def _view(self, table: Table, element: np.ndarray | None) -> Table:
        if element is None and self.method == "orbit" and len(self._elements) == 1:
            return table
        X = self._columns.taken(table, words=self._features is None)
        X = self._action.sort(X) if self.method == "sorting" else X
        X = X if element is None else self._action.move(X, element)
        if self._features is None:
            return self._columns.replaced(table, X)
        columns = np.asarray(getattr(table, "columns", range(table.shape[1])), str)
        names = self._features.names(columns[self._columns.places].tolist())
        return self._columns.beside(table, self._features(X), names)
