"""The estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.containers import NamedRows, check_rows
from symlift._core.errors import InputError, whole_number
from symlift._core.random import Seed
from symlift._core.random import generator as random_generator
from symlift._core.threads import idle_cores
from symlift._dimensions.headers import is_unit, split_header
from symlift._dimensions.quantities import as_fitted, remember_units, rows_as_fitted
from symlift._groups.lie.elements import random_elements
from symlift._groups.lie.structure import homogeneous, structure_constants
from symlift._symmetry.continuous import inputs, summary
from symlift._symmetry.continuous.eigenproblem.spectrum import GeneratorTest
from symlift._symmetry.continuous.result import FoundAlgebra
from symlift._symmetry.continuous.search import MAX_ITER, AlgebraSearch

_POOL = 1024  # elements that augmented rows share, since each costs an exponential


class LieAlgebraFinder(Storable, BaseEstimator):
    """Find the continuous linear symmetries of a distribution, or of a map from X to y.

    A generator ``A`` stands for the transformations ``x → expm(t * A) @ x``. You need not guess the
    group or its dimension. The data determine only the span of the generators, and ``basis_`` is a
    sparse basis of that span. Below, ``k`` counts the generators and ``d`` the features.

    Parameters
    ----------
    affine : bool, default=False
        Search the vector fields ``A @ x + b``, which include translations and rotations about any
        point.
    labels : {"auto", "scalar", "class", "vector"}, default="auto"
        What a symmetry must do to ``y``: keep each column, keep the class probabilities, or move
        ``y`` by a linear map of its own. ``"auto"`` reads several columns as a vector, and text or
        up to ten different values as classes.
    n_generators : int, optional
        Keep this many of the best generators, whatever the test says.
    max_iter : int, default=400
        The most L-BFGS steps for each network that is fitted to ``y``. No network is needed where
        a polynomial fits.
    random_state : int, Generator or None, default=0
        The seed for the test functions, the splits of the rows and the networks.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    verdict_ : Verdict
        Read this first. Its ``status`` is ``"found"``, ``"approximate"``, ``"none"`` or
        ``"inconclusive"``, and ``positive`` is true for the first two. ``message`` gives the
        reason, and says how nearly any further generators hold. ``evidence`` has the figures.
    basis_ : ndarray of shape (k, d, d)
        The generators. There are none unless a symmetry is found or ``n_generators`` is given.
    translations_ : ndarray of shape (k, d)
        The ``b`` of each generator, which is zero unless ``affine`` is true.
    output_basis_ : ndarray of shape (k, m, m), or None
        For vector labels, the generator on ``y`` that goes with each one on ``X``.
    name_ : str or None
        The name of a familiar algebra, such as ``"so(3,1)"``.
    invariant_forms_ : ndarray of shape (q, d, d)
        A basis of the symmetric matrices with ``A.T @ Q + Q @ A = 0`` for every generator.
    fixed_directions_ : ndarray of shape (f, d)
        Unit vectors with ``A @ v = 0`` for every generator, such as an axis of rotation. They are
        determined up to sign and mixing.
    basis_error_ : float
        The typical error of a generator, as an angle in radians. It is measured both in your
        coordinates and on whitened data, and the larger is given.
    direction_error_ : float
        The typical error of a fixed direction, in radians and in your coordinates. It is 0 if there
        is no such direction, and NaN for a model file of format 1.
    spectrum_ : ndarray
        Each candidate generator's violation as a multiple of the noise, in ascending order. It is
        near 1 or below for a symmetry.
    threshold_ : float
        The largest violation that noise explains among ``k`` generators, or for one if ``k`` is 0.
    closure_error_ : float
        How far the brackets of unit generators lie outside their span, as a root mean square.
    killing_signature_ : tuple of three int
        The numbers of positive (boost-like), negative (rotation-like) and zero eigenvalues of the
        Killing form.
    gaussian_ : bool
        Whether the moved directions pass for Gaussian, so that the symmetry reflects only their
        covariance. After an inconclusive search, whether the whole of ``X`` does.
    reflections_ : tuple
        The reflections that were tested. Each has a ``name``, ``status``, ``violation``,
        ``threshold``, ``matrix`` and ``translation``.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        The names of those columns, if they have names.

    See Also
    --------
    SymmetryLift : Finds the translations of a signal on a hidden line, ring or grid.

    References
    ----------
    .. [1] A. Moskalev, A. Sepliarskaia, I. Sosnovik and A. Smeulders, "LieGG: Studying Learned Lie
       Group Generators", 2022.

    Examples
    --------
    The mass of a particle reveals the Lorentz algebra and its metric.

    >>> import numpy as np
    >>> from symlift import LieAlgebraFinder
    >>> rng = np.random.default_rng(0)
    >>> mass, momentum = rng.uniform(1, 2, 500), rng.standard_normal((500, 3))
    >>> energy = np.sqrt(mass**2 + (momentum**2).sum(axis=1))
    >>> finder = LieAlgebraFinder(random_state=0).fit(np.c_[energy, momentum], mass)
    >>> finder.name_
    'so(3,1)'
    >>> metric = np.diag(finder.invariant_forms_[0])
    >>> (metric / metric[0]).round(6)
    array([ 1., -1., -1., -1.])
    """

    def __init__(
        self,
        *,
        affine: bool = False,
        labels: str = "auto",
        n_generators: int | None = None,
        max_iter: int = MAX_ITER,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.affine = affine
        self.labels = labels
        self.n_generators = n_generators
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Search the distribution of X or, if y is given, the map from X to y.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, d)
            Independent samples.
        y : array-like of shape (n_samples,) or (n_samples, m), optional
            Numbers, classes or vectors; see ``labels``.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as the states of one trajectory, need not be independent.

        Returns
        -------
        self : LieAlgebraFinder
        """
        rows = inputs.read_rows(X)
        with idle_cores():
            result = self._search(rows, y, groups).run(self.n_generators)
        remember_units(self, X=rows.units, y=inputs.label_units(y))
        return self._adopt(result, rows.names)

    def test_generator(
        self, generator: Any, X: Any, y: Any = None, *, translation: Any = None, groups: Any = None
    ) -> GeneratorTest:
        """Test one generator of your own on these data. This needs no fit.

        Parameters
        ----------
        generator : array-like of shape (d, d)
            The matrix of the vector field ``generator @ x + translation``.
        X, y, groups : array-like
            As for :meth:`fit`.
        translation : array-like of shape (d,), optional
            The constant part of the field.

        Returns
        -------
        GeneratorTest
            Its ``status`` is ``"holds"``, ``"violated"`` or ``"inconclusive"``. Its ``violation``
            is near 1 for a symmetry, and is compared with its ``threshold``.
        """
        rows = inputs.read_rows(X)
        d = rows.values.shape[1]
        translation = np.zeros(d) if translation is None else translation
        if np.shape(generator) != (d, d) or np.shape(translation) != (d,):
            raise InputError(
                f"For {d} features the generator must have shape {(d, d)} and a translation "
                f"{(d,)}; got {np.shape(generator)} and {np.shape(translation)}."
            )
        field = inputs.numbers(generator, "generator"), inputs.numbers(translation, "translation")
        return self._search(rows, y, groups).test(homogeneous(*field))

    @property
    def structure_constants_(self) -> np.ndarray:
        """``c[i, j, k]`` with ``[A_i, A_j] = Σ c[i, j, k] A_k``. Built on demand."""
        check_is_fitted(self)
        return structure_constants(self._result.whitened)

    def sample(
        self, n_elements: int = 1, *, scale: float | None = None, random_state: Seed = None
    ) -> np.ndarray:
        """Draw random elements of the group that was found.

        Parameters
        ----------
        n_elements : int, default=1
            How many to draw.
        scale : float, optional
            The largest angle or rapidity. By default, the elements of a compact group are spread
            almost evenly, and those of any other go up to 0.5.
        random_state : int, Generator or None, default=None
            The seed of the draw.

        Returns
        -------
        ndarray of shape (n_elements, d, d)
            If ``affine`` is true, the matrices are one larger and act on ``[x, 1]``.
        """
        whole_number(n_elements, "n_elements", least=1)
        elements = self._elements(n_elements, scale, random_generator(random_state))[0]
        return elements if self.affine else elements[:, :-1, :-1]

    def augment(
        self,
        X: Any,
        y: Any = None,
        *,
        n_copies: int = 1,
        scale: float | None = None,
        random_state: Seed = None,
    ) -> Any:
        """Make copies of the rows, each moved by a random element of the group.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, d)
            The rows. Named columns are found by name, and come back in the order of the fit.
        y : array-like, optional
            Vector labels move with their rows, and other labels are repeated.
        n_copies : int, default=1
            The number of copies, which are stacked one below the other.
        scale, random_state : optional
            As for :meth:`sample`.

        Returns
        -------
        X or (X, y)
            The copies, with their labels if ``y`` was given.
        """
        check_is_fitted(self)
        whole_number(n_copies, "n_copies", least=1)
        X, units, y = self._like_fit(X), inputs.label_units(y), inputs.read_labels(y)
        y = as_fitted(self, "y", y, units)
        inputs.check_lengths(n := len(X), y=y)
        rng = random_generator(random_state)
        on_x, on_y = self._elements(min(n * n_copies, _POOL), scale, rng)
        picks = rng.permutation(n * n_copies) % len(on_x)
        moved = _moved(X, "X", on_x, picks)
        if y is None:
            return moved
        if self.output_basis_ is not None:
            return moved, _moved(y, "y", on_y, picks)
        if isinstance(y, pd.Series | pd.DataFrame):
            return moved, pd.concat([y] * n_copies, ignore_index=True)
        return moved, np.concatenate([y] * n_copies)

    def summary(self) -> str:
        """The verdict, the evidence and the algebra, as text."""
        check_is_fitted(self)
        return summary.as_text(self._result, self._names())

    def _names(self) -> list[str]:
        """The columns as symbols for formulas: without their units, if that keeps them apart."""
        default = [f"x{j}" for j in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", default))
        parts = [split_header(name, bare=False) for name in names]
        short = [
            str(stem) if is_unit(unit) else name
            for name, (stem, unit) in zip(names, parts, strict=True)
        ]
        return short if len(set(short)) == len(short) else names

    def _like_fit(self, X: Any) -> Any:
        """New rows with the columns of the fit: a data frame if they have labels."""
        with warnings.catch_warnings():  # a fit on a frame may augment an array, and the reverse
            warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
            rows = rows_as_fitted(self, check_rows(self, X, reset=False))
        labels = rows.names or getattr(X, "columns", None)
        return rows.values if labels is None else pd.DataFrame(rows.values, columns=labels)

    def _search(self, X: NamedRows, y: Any, groups: Any) -> AlgebraSearch:
        if self.labels not in inputs.LABEL_KINDS:
            raise InputError(f"labels must be one of {inputs.LABEL_KINDS}; got {self.labels!r}.")
        whole_number(self.max_iter, "max_iter", least=1)
        if self.n_generators is not None:
            whole_number(self.n_generators, "n_generators", least=1)
        rng = random_generator(self.random_state)
        sample = inputs.prepare(X, y, groups, self.labels, rng)
        return AlgebraSearch(sample, bool(self.affine), self.max_iter, rng, self.verbose)

    def _elements(self, n: int, scale: float | None, rng: np.random.Generator) -> list[np.ndarray]:
        check_is_fitted(self)
        result = self._result
        if not len(result.generators):
            raise InputError(f"There is no group to draw from. {result.verdict}")
        if scale is not None and not 0 < scale < np.inf:
            raise InputError(f"scale must be a positive number; got {scale!r}.")
        actions = [result.generators, result.output_generators]
        return random_elements(result.whitened, actions, n, scale, result.compact, rng)

    def _adopt(self, result: FoundAlgebra, names: Sequence[str] | None) -> Self:
        self._result = result
        self.n_features_in_ = len(result.whitening.mean)
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.verdict_, self.name_ = result.verdict, result.name
        self.basis_ = result.generators[:, :-1, :-1]
        self.translations_ = result.generators[:, :-1, -1]
        is_vector = result.labels == "vector"
        self.output_basis_ = result.output_generators[:, :-1, :-1] if is_vector else None
        self.spectrum_, self.threshold_ = result.spectrum, result.threshold
        self.basis_error_, self.closure_error_ = result.basis_error, result.closure_error
        self.direction_error_ = result.direction_error
        self.killing_signature_ = result.killing_signature
        self.invariant_forms_ = result.invariant_forms
        self.fixed_directions_ = result.fixed_directions
        self.gaussian_, self.reflections_ = result.gaussian, result.reflections
        return self

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        state, arrays = encode(self._result)
        return state | self._export_setup(), arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        result = decode(FoundAlgebra, state, arrays)
        model = cls._restore_setup(state, len(result.whitening.mean))
        return model._adopt(result, state["feature_names"])


def _moved(values: Any, name: str, elements: np.ndarray, picks: np.ndarray) -> Any:
    """Copies of the rows, the i-th moved by ``elements[picks[i]]``; a frame stays a frame."""
    rows = inputs.numbers(values, name).reshape(len(values), -1)
    if rows.shape[1] != (width := elements.shape[1] - 1):
        raise InputError(f"{name} has {rows.shape[1]} columns, and the fit had {width}.")
    moved = np.empty((len(picks), width))
    for element, where in zip(elements, _members(picks), strict=True):
        moved[where] = rows[where % len(rows)] @ element[:-1, :-1].T + element[:-1, -1]
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(moved, columns=values.columns)
    return moved.reshape(-1, *np.shape(values)[1:])


def _members(picks: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(picks), np.cumsum(np.bincount(picks))[:-1])
