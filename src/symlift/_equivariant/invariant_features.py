"""A transformer to the invariants of a group, and the way that a group meets a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from symlift._core.data.containers import check_rows, native
from symlift._core.data.numeric import check_measured
from symlift._core.errors import InputError
from symlift._core.random import Seed
from symlift._dimensions.quantities import remember_units, rows_as_fitted
from symlift._groups.group import Action, Group
from symlift._groups.invariants import Invariants
from symlift._symmetry.continuous.inputs import label_units, numbers, read_labels
from symlift._symmetry.finder import SymmetryFinder, word_columns, word_frame

Table: TypeAlias = np.ndarray | pd.DataFrame


class InvariantFeatures(TransformerMixin, BaseEstimator):
    """Turn each row into features that a group leaves unchanged, for any model that follows.

    Exchangeable columns give their sorted values, and sums of products that show how they are
    paired. A continuous group gives its invariant polynomials, such as the lengths and angles of
    vectors: up to degree 3 in at most 15 columns, and else to degree 2, which loses handedness. A
    finite group of matrices gives the largest projections of a row's images onto fixed directions.
    Columns that the group does not move pass through.

    Parameters
    ----------
    group : Group or "auto", default="auto"
        ``"auto"`` runs :class:`SymmetryFinder` in ``fit``, with the labels if there are any.
    random_state : int, Generator or None, default=0
        The seed of that search.

    Attributes
    ----------
    group_ : Group
        The group that the features respect.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        The names of those columns, if they have names.

    See Also
    --------
    Symmetrized : Loses no information under a small group, and is usually more accurate there.

    Examples
    --------
    >>> from symlift import Group, InvariantFeatures
    >>> InvariantFeatures(Group.named("S3")).fit_transform([[3.0, 1, 2], [2, 3, 1]])
    array([[1., 2., 3.],
           [1., 2., 3.]])
    >>> InvariantFeatures(Group.named("O(2)")).fit_transform([[3.0, 4], [0, -5]]).round(6)
    array([[25.],
           [25.]])
    """

    def __init__(self, group: Group | str = "auto", *, random_state: Seed = 0) -> None:
        self.group = group
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Match the group to the columns of X or, with ``"auto"``, find it."""
        table = self._numbers(X, reset=True)
        if (group := given_group(self, table)) is None:
            # A fold of a cross-validation may hold one class only.
            y = read_labels(y)
            labels = y if y is not None and len(pd.unique(np.asarray(y).ravel())) > 1 else None
            group = SymmetryFinder(random_state=self.random_state).fit(table, labels).group_
        action, self._columns = acting_on(group, table)
        self.group_ = group.on(table.columns) if isinstance(table, pd.DataFrame) else group
        self._invariants = Invariants(action)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The invariants, followed by any columns that the group does not move."""
        check_is_fitted(self)
        table: np.ndarray = np.asarray(self._numbers(X, reset=False))
        return self._columns.beside(table, self._invariants(self._columns.taken(table)), [])

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Names such as ``a_sorted0``, ``sum(a*b)`` and ``invariant0``."""
        check_is_fitted(self)
        names = self.group_._symbols()
        if input_features is not None and len(input_features) != len(names):
            raise InputError(f"input_features should have length equal to {len(names)}.")
        given = names if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and given != names:
            raise InputError("input_features is not equal to feature_names_in_.")
        places = self._columns.places
        invariants = self._invariants.names([given[j] for j in places])
        return np.array([*invariants, *np.delete(given, places).tolist()], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _numbers(self, X: Any, reset: bool) -> Table:
        table = read_table(self, X, reset)
        numbers(table, "X", columns=list(getattr(table, "columns", ())))
        return table


def read_table(estimator: BaseEstimator, X: Any, reset: bool) -> Table:
    """A frame if the fit had named columns or there are words, and otherwise an array."""
    X = native(X)
    if (frame := word_frame(X)) is not None:
        # A row of column numbers shows where the usual check of names takes each column from.
        places = pd.DataFrame([range(frame.shape[1])], columns=frame.columns)
        rows = check_rows(estimator, places, reset=reset)
        table = frame.iloc[:, rows.values[0].astype(int)].reset_index(drop=True)
        table.columns = rows.names or [f"x{j}" for j in range(table.shape[1])]
        if word_columns(table).any():
            if label_units(table):
                raise InputError("Beside columns of words, give plain numbers and no quantities.")
            for name, column in table.items():
                check_measured(column, name)
            if reset:
                remember_units(estimator)
            return table
    rows = check_rows(estimator, X, reset=reset)
    if reset:
        remember_units(estimator, X=rows.units)
    values, names = (
        rows_as_fitted(estimator, rows).values,
        getattr(estimator, "feature_names_in_", None),
    )
    return values if names is None else pd.DataFrame(values, columns=names)


def given_group(estimator: Any, table: Table) -> Group | None:
    """The estimator's ``group``, or None for "auto". Call it after ``read_table``."""
    if isinstance(group := estimator.group, str) and group == "auto":
        return None
    if not isinstance(group, Group):
        raise InputError(f'group must be a Group or "auto"; got {group!r}.')
    if len(set(units := estimator.units_in_.get("X", [])) - {None}) > 1:
        # A group whose matrices are not orthogonal may hold the conversion itself.
        action, columns = acting_on(group, table)
        g = Group._of(action).sample(24, random_state=0)
        if np.allclose(g @ g.mT, np.eye(action.n_features), atol=1e-6):
            for i, j in columns.places[np.argwhere(abs(g).max(0) > 0.1)]:
                if units[i] and units[j] and units[i] != units[j]:
                    raise InputError(
                        f"The group mixes a column in {units[i]} with one in {units[j]}. Give "
                        "both in one unit."
                    )
    return group


@dataclass(frozen=True)
class GroupColumns:
    """The ``places`` in a table of the columns that a group moves."""

    places: np.ndarray

    def taken(self, table: Table, words: bool = False) -> np.ndarray:
        part = table.take(self.places, axis=1)
        if isinstance(part, pd.DataFrame) and (text := word_columns(part)).any():
            if not words:
                raise InputError(
                    f"Column {part.columns[text][0]!r} holds words, and this group needs numbers."
                )
            return part.to_numpy(object)
        return np.asarray(part, float)

    def replaced(self, table: Table, values: np.ndarray) -> Table:
        if isinstance(table, np.ndarray):
            table = table.astype(float)
            table[:, self.places] = values
            return table
        new = pd.DataFrame(values, table.index, table.columns[self.places]).infer_objects()
        old = table.take(self.places, axis=1)
        kinds = old.dtypes[word_columns(old)]
        shared: Any = object  # even if these rows happen to hold only missing values
        if len(kinds) and all(isinstance(kind, pd.CategoricalDtype) for kind in kinds):
            # Each column may receive the categories of the others.
            categories = dict.fromkeys(label for kind in kinds for label in kind.categories)
            shared = pd.CategoricalDtype(list(categories), kinds.iloc[0].ordered)
        new = new.astype(dict.fromkeys(kinds.index, shared)) if len(kinds) else new
        return pd.concat([new, table.drop(columns=new.columns)], axis=1)[table.columns]

    def beside(self, table: Table, features: np.ndarray, names: list[str]) -> Any:
        """The features, followed by the table's other columns."""
        if isinstance(table, np.ndarray):
            return np.c_[features, np.delete(table, self.places, axis=1)]
        others = table.drop(columns=table.columns[self.places])
        return pd.concat([pd.DataFrame(features, table.index, names), others], axis=1)


def acting_on(group: Group, table: Table) -> tuple[Action, GroupColumns]:
    """The action on just the columns that it moves. Those go by name, or else by position."""
    action, places = group._action.trimmed()
    if isinstance(table, pd.DataFrame):
        group.on(table.columns)  # which names any column that is missing
        if group.columns is not None:
            places = table.columns.get_indexer(group.columns)[places]
        _check_words(action, table.take(places, axis=1))
    elif table.shape[1] != group.n_features:
        raise InputError(
            f"The group acts on {group.n_features} columns, and X has {table.shape[1]} feature(s)."
        )
    return action, GroupColumns(places)


def _check_words(action: Action, moved: pd.DataFrame) -> None:
    """A column of words may only receive another such column, and words have no negatives."""
    if action.permutations:
        words = word_columns(moved)
        sources = action.permutations.generators[:, : len(words)]
        if (wrong := words & ~np.isin(sources, np.flatnonzero(words)).all(0)).any():
            raise InputError(
                f"Column {moved.columns[wrong][0]!r} holds words, so the group cannot flip its "
                "sign, or exchange it with numbers."
            )
