"""The ``SymmetryFinder`` estimator."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import kurtosis, rankdata
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.containers import named_rows, native
from symlift._core.data.numeric import check_measured
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._core.threads import idle_cores
from symlift._core.verdict import Verdict
from symlift._groups.group import Action, Group
from symlift._symmetry.continuous import inputs
from symlift._symmetry.finite.confirmation import ElementTest
from symlift._symmetry.finite.rows import Rows
from symlift._symmetry.search import search_group
from symlift._symmetry.verdict import group_verdict, summary

SEARCHES = ("auto", "permutations", "linear")
MOST_COLUMNS = 512  # the moments of pairs are compared for every exchange, which takes d³ steps
_MOST_OUTPUTS = 4  # principal components of the labels, each of which needs a boosted model


@dataclass(frozen=True)
class FoundGroup:
    action: Action
    verdict: Verdict
    tests: tuple[ElementTest, ...]
    search: str


class SymmetryFinder(Storable, BaseEstimator):
    """Find the group of maps ``x → g @ x`` that keep a distribution, or its labels.

    Half of the rows propose symmetries, and the other half must confirm each one in a test that
    could have rejected it. With too few rows you get a smaller group, or none. Hand the result to
    :class:`Symmetrized` or :class:`InvariantFeatures`.

    Parameters
    ----------
    search : {"auto", "permutations", "linear"}, default="auto"
        ``"permutations"`` exchanges columns and flips their signs, in up to 512 columns of numbers
        or words. ``"linear"`` allows any matrix, continuous groups included, in up to 32 columns of
        numbers. ``"auto"`` is ``"linear"`` where the table allows it.
    tolerance : float, default=0.1
        The largest asymmetry, from 0 to 1, of a generator that is kept as ``approximate``. With 0,
        every generator in which the test sees any asymmetry is dropped.
    random_state : int, Generator or None, default=0
        The seed for the split of the rows, and for the search.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    verdict_ : Verdict
        Read this first. Its ``status`` is ``"found"``, ``"approximate"``, ``"none"`` or
        ``"inconclusive"``, and ``positive`` is true for the first two.
    group_ : Group
        What was confirmed. It is trivial unless the verdict is positive.
    tests_ : tuple of ElementTest
        The held-out test of each of ``group_.generators``.
    search_ : str
        The search that ran.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        The names of those columns, if they have names.

    See Also
    --------
    LieAlgebraFinder : The continuous part alone, with translations and labels that move too.

    Examples
    --------
    Three friends share a bill, and the order in which they are listed does not matter.

    >>> import numpy as np, pandas as pd
    >>> from symlift import SymmetryFinder
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.gamma(2, size=(3000, 3)), columns=["ann", "bo", "cy"])
    >>> table["tip"] = 0.1 * table.sum(axis=1) + rng.exponential(0.1, 3000)
    >>> print(SymmetryFinder("permutations").fit(table).group_)
    S3, of order 6
      (bo cy)
      (ann bo)
    """

    def __init__(
        self,
        search: str = "auto",
        *,
        tolerance: float = 0.1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.search = search
        self.tolerance = tolerance
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Search the distribution of X or, if y is given, the map from X to y.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, d)
            Independent samples. Columns can be exchanged only if they are in the same units.
        y : array-like of shape (n_samples,) or (n_samples, m), optional
            Numbers or classes, which a symmetry must leave unchanged.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as the states of one trajectory, need not be independent.

        Returns
        -------
        self : SymmetryFinder
        """
        if self.search not in SEARCHES:
            raise InputError(f"search must be one of {', '.join(SEARCHES)}; got {self.search!r}.")
        if not isinstance(self.tolerance, Real) or not 0 <= float(self.tolerance) < 1:
            raise InputError(f"tolerance must be from 0 to below 1; got {self.tolerance!r}.")
        values, words, names = _read_columns(X, self.search)
        y, groups = inputs.read_labels(y), inputs.read_labels(groups)
        inputs.check_lengths(len(values), y=y, groups=groups)
        y = None if y is None else np.asarray(y)
        y = y.ravel() if y is not None and y.size == len(y) else y
        codes = np.arange(len(values)) if groups is None else inputs.codes(groups, "groups")
        rows = Rows(values, words, None if y is None else _targets(y), codes)
        linear = self.search != "permutations" and not words.any()
        linear &= values.shape[1] <= inputs.MAX_FEATURES
        with idle_cores():
            rng = generator(self.random_state)
            outcome = search_group(rows, y, linear, float(self.tolerance), rng, self.verbose)
        action = replace(outcome.action, columns=names)
        serial = groups is None and not outcome.exact and inputs.is_serial(values)
        verdict = group_verdict(Group._of(action), outcome, linear, serial)
        search = "linear" if linear else "permutations"
        return self._adopt(FoundGroup(action, verdict, tuple(outcome.found.tests), search))

    def summary(self) -> str:
        """The verdict, and each generator with its evidence, as text."""
        check_is_fitted(self)
        return summary(self.group_, self.verdict_, self.tests_)

    def _adopt(self, found: FoundGroup) -> Self:
        self._found, self.group_, self.verdict_ = found, Group._of(found.action), found.verdict
        self.tests_, self.search_ = found.tests, found.search
        self.n_features_in_ = found.action.n_features
        self.__dict__.pop("feature_names_in_", None)
        if found.action.columns is not None:
            self.feature_names_in_ = np.array(found.action.columns, dtype=object)
        return self

    def _export(self) -> tuple[State, Arrays]:
        setup = self._export_setup()
        state, arrays = encode(self._found)
        return state | setup, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        found = decode(FoundGroup, state, arrays)
        return cls._restore_setup(state, found.action.n_features)._adopt(found)


def check_columns(count: int, search: str) -> None:
    if search == "linear" and count > inputs.MAX_FEATURES:
        raise InputError(
            f"X has {count} columns, and a search among all linear maps takes at most "
            f'{inputs.MAX_FEATURES}. search="permutations" takes up to {MOST_COLUMNS}.'
        )
    if count > MOST_COLUMNS:
        raise InputError(
            f"X has {count} columns, and SymmetryFinder takes at most {MOST_COLUMNS}. For a signal "
            "on a hidden line, ring or grid, use SymmetryLift (`symlift discover`)."
        )


def word_columns(frame: pd.DataFrame) -> np.ndarray:
    """A mask of the columns that hold text or categories."""
    kinds = (pd.api.types.infer_dtype(frame.iloc[:, j]) for j in range(frame.shape[1]))
    return np.array([kind in ("string", "categorical") for kind in kinds], bool)


def word_frame(X: Any) -> pd.DataFrame | None:
    """A frame, an array or a list of rows as a frame, if it has a column of words."""
    first = X[0] if isinstance(X, list) and X else None
    listed = isinstance(first, list | tuple) and any(isinstance(cell, str) for cell in first)
    if listed or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU"):
        X = pd.DataFrame(X).infer_objects()
    return X if isinstance(X, pd.DataFrame) and word_columns(X).any() else None


def _read_columns(X: Any, search: str) -> tuple[np.ndarray, np.ndarray, tuple[str, ...] | None]:
    """The table as numbers, a mask of the columns that were words, and the columns' names."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and isinstance(shape[1], int):
        check_columns(shape[1], search)  # before a large or sparse table is loaded
    X, words = native(X), np.zeros(0, bool)
    if (frame := word_frame(X)) is not None:
        X, words = frame, word_columns(frame)
        if search == "linear":
            raise InputError(
                f"Column {X.columns[words][0]!r} holds words, which a matrix cannot mix. Use "
                'search="permutations", or leave it out.'
            )
        codes = pd.factorize(X.loc[:, words].to_numpy(object).ravel())[0].reshape(len(X), -1)
        X = X.copy()
        for j, column in zip(np.flatnonzero(words), codes.T, strict=True):
            X.isetitem(j, np.where(column < 0, np.nan, column))
    rows = named_rows(X)
    check_columns(d := rows.values.shape[1], search)
    if rows.names and len(set(rows.names)) < d:
        twice = pd.Index(rows.names)[pd.Index(rows.names).duplicated()][0]
        raise InputError(f"Two columns are called {twice!r}. Rename one of them.")
    values = inputs.numbers(rows.values, "X", columns=rows.names)
    for name, column in zip(rows.names or range(d), values.T, strict=True):
        check_measured(column, name)
    names = tuple(rows.names) if rows.names else None
    return values, words if len(words) else np.zeros(d, bool), names


def _targets(y: np.ndarray) -> np.ndarray:
    """Labels as a few centred columns whose variances sum to 1. Heavy tails become ranks."""
    if y.ndim == 1 and inputs.label_kind(y) == "class":
        codes = inputs.codes(y, "y")
        Y = (codes[:, None] == np.argsort(-np.bincount(codes))[:32]).astype(float)
    else:
        Y = inputs.numbers(y, "y").reshape(len(y), -1)
        Y = Y[:, np.ptp(Y, axis=0) > 0]
        Y = Y / abs(Y).max(0)
        Y = np.where(kurtosis(Y) > 10, rankdata(Y, axis=0), Y) if Y.size else Y
        Y = Y / Y.std(0)
    if not np.ptp(Y, axis=0).any():
        raise InputError("y is constant, so every transformation keeps it. Check the labels.")
    left, sizes, _ = np.linalg.svd(Y - Y.mean(0), full_matrices=False)
    Y = (left * sizes)[:, sizes > 1e-9 * sizes[0]][:, :_MOST_OUTPUTS]
    return Y / np.sqrt(Y.var(0).sum())
