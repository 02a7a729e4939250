"""The ``Group`` value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.containers import as_array
from symlift._core.errors import InputError, whole_number
from symlift._core.random import Seed, generator
from symlift._groups.lie.structure import closure_error, sparse_basis
from symlift._groups.matrices import MatrixGroup
from symlift._groups.names import MOST_LISTED
from symlift._groups.permutations import (
    SignedPermutations,
    as_matrices,
    cycles,
    from_matrix,
    permute,
    signed,
)

_TYPED = 0.01  # the error of a matrix whose entries were typed to three digits or so


@dataclass(frozen=True, eq=False)
class Action:
    """A group that acts on the coordinates ``z = analysis @ x``, and leaves the rest of x alone.

    ``synthesis`` is a right inverse of ``analysis``. Without the two, z is x itself.
    """

    inner: SignedPermutations | MatrixGroup
    analysis: np.ndarray | None = None
    synthesis: np.ndarray | None = None
    columns: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        m, d = self.inner.size, self.n_features
        shapes = [getattr(each, "shape", ()) for each in (self.analysis, self.synthesis)]
        if shapes not in ([(), ()], [(m, d), (d, m)]) or len(self.columns or range(d)) != d:
            raise ValueError("the group does not fit its columns")

    @property
    def n_features(self) -> int:
        return self.inner.size if self.analysis is None else self.analysis.shape[1]

    @property
    def permutations(self) -> SignedPermutations | None:
        """The group, if it permutes the user's own columns."""
        plain = self.analysis is None and isinstance(self.inner, SignedPermutations)
        return self.inner if plain else None  # type: ignore[return-value]

    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        if self.analysis is None or self.synthesis is None:
            return np.eye(self.inner.size), np.eye(self.inner.size)
        return self.analysis, self.synthesis

    def spread(self) -> np.ndarray:
        """The size of each column when z is of size 1, or 1 for a column that z leaves out."""
        sizes = np.linalg.norm(self.frame()[1], axis=1)
        return np.where(sizes > 0, sizes, 1)

    def outer(self, matrices: np.ndarray) -> np.ndarray:
        """Elements on z as elements on x."""
        if self.analysis is None:
            return matrices.copy()
        change = matrices - np.eye(self.inner.size)
        return np.eye(self.n_features) + self.synthesis @ change @ self.analysis

    def move(self, X: np.ndarray, element: np.ndarray) -> np.ndarray:
        """Rows under one element of ``inner``."""
        if self.permutations:
            return permute(X, element)
        return X @ self.outer(self.inner.matrices(element)).T

    def sort(self, X: np.ndarray) -> np.ndarray:
        """Rows with their exchangeable coordinates in order, if ``inner`` permutes any."""
        if not isinstance(self.inner, SignedPermutations):
            return X
        if self.analysis is None:
            return self.inner.sort(X)
        Z = X @ self.analysis.T
        return X + (self.inner.sort(Z) - Z) @ self.frame()[1].T

    def placed(self, places: np.ndarray, columns: tuple[str, ...] | None, width: int) -> Self:
        """The action on a wider or reordered table, where column j has gone to ``places[j]``."""
        if self.permutations:
            targets = np.r_[places, places + width]
            generators = np.tile(np.arange(2 * width), (len(self.inner.generators), 1))
            generators[:, targets] = targets[self.inner.generators]
            inner = replace(self.permutations, generators=generators)
            return replace(self, inner=inner, columns=columns)
        (analysis, synthesis), picks = self.frame(), np.eye(width)[places]
        return type(self)(self.inner, analysis @ picks, picks.T @ synthesis, columns)

    def trimmed(self) -> tuple[Self, np.ndarray]:
        """The action without the columns that take no part in it, and the places of the others."""
        d, generators = self.n_features, self.inner.generators
        if self.permutations and len(places := np.flatnonzero(self.permutations.moved)):
            points = np.r_[places, places + d]
            renumbered = np.searchsorted(points, generators[:, points])
            return type(self)(replace(self.permutations, generators=renumbered)), places
        if self.analysis is None or self.synthesis is None:
            return self, np.arange(d)
        places = np.flatnonzero(self.analysis.any(0) | self.synthesis.any(1))
        return type(self)(self.inner, self.analysis[:, places], self.synthesis[places]), places


class Group(Storable):
    """An immutable group of matrices that act on a row as ``x → g @ x``.

    It may be finite, continuous or both. The finders return one, and :class:`Symmetrized`,
    :class:`InvariantFeatures` and :func:`audit` take one. Build your own from matrices, with
    :meth:`from_permutations`, or with :meth:`named`. ``first * second`` is the direct product,
    which acts on the columns of both. They must be different columns, and named in both or neither.

    Parameters
    ----------
    generators : array-like of shape (k, d, d), optional
        Matrices of finite order. Rounded entries, such as 0.866, are made exact.
    algebra : array-like of shape (m, d, d), optional
        A basis of the Lie algebra, for a continuous group.
    columns : sequence of str, optional
        The names of the d columns. A model then finds them by name, and leaves other columns alone.

    Examples
    --------
    >>> from symlift import Group
    >>> square = Group([[[0, -1], [1, 0]], [[1, 0], [0, -1]]], columns=["x", "y"])
    >>> print(square)
    D4, of order 8
      (x y -x -y)
      (y -y)
    >>> square.contains([[0, 1], [1, 0]])
    True
    >>> Group.named("O(3)", copies=2).sample(5, random_state=0).shape
    (5, 6, 6)
    """

    _action: Action

    def __init__(
        self, generators: Any = (), *, algebra: Any = (), columns: Sequence[str] | None = None
    ) -> None:
        finite, continuous = _stack(generators, "generators"), _stack(algebra, "algebra")
        sizes = {stack.shape[1] for stack in (finite, continuous) if len(stack)}
        if names := _checked_names(columns):
            sizes.add(len(names))
        if len(sizes) != 1:
            raise InputError(
                "A Group needs generators, an algebra or columns, all of one size; got shapes "
                f"{finite.shape} and {continuous.shape}, and columns={columns!r}."
            )
        d = sizes.pop()
        finite, continuous = finite.reshape(-1, d, d), continuous.reshape(-1, d, d)
        if (scales := _column_scales(np.vstack([finite, continuous]))) is None:
            self._action = Action(_generated(finite, continuous), columns=names)
        else:
            inner = _generated(*(each * scales / scales[:, None] for each in (finite, continuous)))
            self._action = Action(inner, np.diag(1 / scales), np.diag(scales), names)

    @classmethod
    def from_permutations(cls, permutations: Any, columns: Any) -> Self:
        """The group that some exchanges of columns generate.

        Parameters
        ----------
        permutations : sequence
            Each is a list of cycles, such as ``[("a", "b"), ("c", "d", "e")]``, or a mapping from
            each column to the one that receives its value. A minus sign flips a named column:
            ``{"x": "-x"}``, or ``[("x", "y", "-x", "-y")]`` for a quarter turn.
        columns : sequence of str, or int
            The names of all columns, or their number if they go by position from 0.

        Examples
        --------
        >>> from symlift import Group
        >>> Group.from_permutations([[("a", "b")], [("a", "b", "c")]], ["a", "b", "c", "d"]).name
        'S3'
        """
        names = None if isinstance(columns, int | np.integer) else _checked_names(columns)
        d = len(names) if names else whole_number(columns, "columns", least=1)
        points: dict[Any, int] = {f"-{name}": j + d for j, name in enumerate(names or ())}
        points |= {name: j for j, name in enumerate(names or ())}
        # A number is a position, unless the columns themselves are labelled by numbers.
        numbered = np.iterable(columns) and not all(isinstance(label, str) for label in columns)
        points |= {label: j for j, label in enumerate(columns if numbered else range(d))}
        listed = [_parsed(each, points, d) for each in permutations]
        inner = SignedPermutations(np.array(listed, int).reshape(-1, 2 * d))
        return cls._of(Action(inner, columns=names))

    @classmethod
    def named(cls, name: str, *, copies: int = 1, columns: Sequence[str] | None = None) -> Self:
        """A familiar group, in its usual action.

        Parameters
        ----------
        name : str
            ``"C6"`` and ``"D6"`` turn, or turn and mirror, a plane. ``"T"``, ``"O"`` and ``"I"``
            are the rotations of the tetrahedron, cube and icosahedron, and ``"Td"``, ``"Th"``,
            ``"Oh"`` and ``"Ih"`` add reflections. ``"S5"`` and ``"A5"`` permute five columns.
            ``"SO(3)"`` and ``"O(3)"`` act on a vector, and ``"SO(3,1)"`` on one whose time is last.
        copies : int, default=1
            The number of such vectors, side by side, that move together.
        columns : sequence of str, optional
            The names of the columns.
        """
        copies = whole_number(copies, "copies", least=1)
        generators, algebra = (np.kron(np.eye(copies), stack) for stack in _familiar(name))
        if columns is not None and len(columns) != generators.shape[1]:
            raise InputError(
                f"{name} with copies={copies} acts on {generators.shape[1]} columns, and "
                f"{len(columns)} are named."
            )
        return cls(generators, algebra=algebra, columns=columns)

    @classmethod
    def _of(cls, action: Action) -> Self:
        group = cls.__new__(cls)
        group._action = action
        return group

    @property
    def n_features(self) -> int:
        """The number of columns, d."""
        return self._action.n_features

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the columns, if they have any."""
        return self._action.columns

    @property
    def order(self) -> int:
        """The number of connected pieces, which for a finite group is its size."""
        return self._action.inner.order

    @property
    def dimension(self) -> int:
        """The dimension of the Lie algebra, which is 0 for a finite group."""
        return len(getattr(self._action.inner, "algebra", ()))

    @property
    def name(self) -> str:
        """The abstract group, such as ``D6``, ``A5 × C2`` or ``O(3)``. D6 has 12 elements."""
        return self._action.inner.name

    @property
    def generators(self) -> np.ndarray:
        """``(k, d, d)``: matrices that generate the group, together with ``algebra``."""
        return self._matrices(self._action.inner.generators)

    @property
    def algebra(self) -> np.ndarray:
        """``(dimension, d, d)``: a sparse basis of the Lie algebra."""
        if not isinstance(inner := self._action.inner, MatrixGroup) or not self.dimension:
            return np.zeros((0, self.n_features, self.n_features))
        (analysis, synthesis), spread = self._action.frame(), self._action.spread()
        return sparse_basis(synthesis @ inner.algebra @ analysis, spread[:, None] / spread)

    def elements(self) -> np.ndarray:
        """``(order, d, d)``: one element from each connected piece, with the identity first."""
        if self.order > MOST_LISTED:
            raise InputError(
                f"{self.name} has more than {MOST_LISTED} elements, too many to list. Use sample()."
            )
        return self._matrices(self._action.inner.elements())

    def sample(self, n: int = 1, random_state: Seed = None) -> np.ndarray:
        """Draw ``(n, d, d)`` elements: evenly from a compact group, and with boosts up to 0.5."""
        n = whole_number(n, "n", least=1)
        return self._matrices(self._action.inner.sample(n, generator(random_state)))

    def contains(self, g: Any, tol: float = 0.01) -> bool:
        """Whether an element lies within ``tol`` of ``g``, in Frobenius norm relative to g's."""
        g, d = as_array(g, "g").astype(float), self.n_features
        if g.shape != (d, d) or not np.isfinite(g).all():
            raise InputError(f"g must be a finite matrix of shape {(d, d)}; got shape {g.shape}.")
        analysis, synthesis = self._action.frame()
        nearest = self._action.outer(self._action.inner.nearest(analysis @ g @ synthesis))
        return bool(np.linalg.norm(nearest - g) <= (tol + 1e-12) * np.linalg.norm(g))

    def on(self, columns: Sequence[str]) -> "Group":
        """The same group on a table with these columns, in any order. Further columns stay put."""
        names = _checked_names(columns) or ()
        if self.columns is None and len(names) != self.n_features:
            raise InputError(
                f"The group acts on {self.n_features} columns, and the data have {len(names)}. "
                "Name the group's columns, so that they can be found."
            )
        if missing := [name for name in self.columns or () if name not in names]:
            raise InputError(f"The group acts on a column {missing[0]!r}, which the data lack.")
        places = np.array([names.index(name) for name in self.columns or names])
        return self._of(self._action.placed(places, names, len(names)))

    def __mul__(self, other: "Group") -> "Group":
        if not isinstance(other, Group):
            return NotImplemented
        if (self.columns is None) != (other.columns is None):
            raise InputError("Name the columns of both groups in a product, or of neither.")
        if shared := [name for name in self.columns or () if name in (other.columns or ())]:
            raise InputError(
                f"Both groups in the product have a column {shared[0]!r}. Build each on its own "
                "columns, or give all the generators to one Group."
            )
        columns = (*(self.columns or ()), *(other.columns or ())) or None
        d, width = self.n_features, self.n_features + other.n_features
        first = self._action.placed(np.arange(d), columns, width)
        second = other._action.placed(np.arange(d, width), columns, width)
        if first.permutations and second.permutations:
            generators = np.vstack([first.inner.generators, second.inner.generators])
            return self._of(Action(SignedPermutations(generators), columns=columns))
        frames = zip(self._action.frame(), other._action.frame(), strict=True)
        analysis, synthesis = (block_diag(*pair) for pair in frames)
        inner = MatrixGroup.product(self._listed(), other._listed())
        return self._of(Action(inner, analysis, synthesis, columns))

    def _listed(self) -> MatrixGroup:
        if isinstance(inner := self._action.inner, MatrixGroup):
            return inner
        if self.order > MOST_LISTED:
            raise InputError(
                f"{self.name} is too large to multiply by a group of general matrices."
            )
        none = np.zeros((0, inner.size, inner.size))
        return MatrixGroup(as_matrices(inner.generators), as_matrices(inner.elements()), none)

    def _matrices(self, elements: np.ndarray) -> np.ndarray:
        return self._action.outer(self._action.inner.matrices(elements))

    def _symbols(self) -> list[str]:
        return list(self.columns or (f"x{j}" for j in range(self.n_features)))

    def _algebra_lines(self) -> list[str]:
        names, spread = self._symbols(), self._action.spread()
        return [substitution_text(each, names, spread, rate=True) for each in self.algebra]

    def _generator_lines(self) -> list[str]:
        """Each finite generator, as cycles of columns or as a substitution."""
        names = self._symbols()
        if self._action.permutations:
            return [cycle_text(each, names) for each in self._action.inner.generators]
        return [substitution_text(each, names, self._action.spread()) for each in self.generators]

    def __str__(self) -> str:
        size = f"of dimension {self.dimension}" if self.dimension else f"of order {self.order:,}"
        size = "" if self.order > 1e15 or "of order" in self.name else f", {size}"
        lines = self._algebra_lines() + self._generator_lines()
        more = len(lines) - 12
        return "\n  ".join([self.name + size, *lines[:12], *[f"and {more} more"] * (more > 0)])

    def __repr__(self) -> str:
        return f"<Group {self.name} on {self.n_features} columns>"

    def __hash__(self) -> int:
        return hash((self.n_features, self.columns, self.order, self.dimension))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Group) or hash(self) != hash(other):
            return False
        if self._action.permutations and other._action.permutations:
            return all(map(self._action.permutations.has, other._action.inner.generators))
        return all(self.contains(g, 1e-6) for g in [*other.generators, *other.sample(3, 0)])

    def _export(self) -> tuple[State, Arrays]:
        return encode(self._action)

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        return cls._of(decode(Action, state, arrays))


def trivial_group(n_features: int, columns: Sequence[str] | None = None) -> Group:
    inner = SignedPermutations(np.zeros((0, 2 * n_features), int))
    return Group._of(Action(inner, columns=None if columns is None else tuple(columns)))


def cycle_text(element: np.ndarray, names: Sequence[str]) -> str:
    """A signed permutation in cycle notation: (a b c) sends the value of a to b, and so on."""
    quoted = [repr(name) if re.search(r"[\s()]|^-", name) else name for name in names]
    labels = [*quoted, *(f"-{name}" for name in quoted)]
    return "".join(f"({' '.join(labels[p] for p in cycle)})" for cycle in cycles(element)) or "()"


def substitution_text(
    matrix: np.ndarray, names: Sequence[str], spread: np.ndarray, rate: bool = False
) -> str:
    """An element as the new value of each column or, with ``rate``, a generator as its velocity.

    A term is left out only if its effect is slight, on columns of the sizes ``spread``.
    """
    effects, parts = matrix * spread / spread[:, None], []
    changes = effects / abs(effects).max() if rate else effects - np.eye(len(matrix))
    for name, row, effect, change in zip(names, matrix, abs(effects), abs(changes), strict=True):
        if change.max() > 0.005:
            shown = np.flatnonzero(effect > 0.005 * effect.max()).tolist()
            terms = " ".join(f"{row[j]:+.3g} {names[j]}" for j in shown)
            terms = re.sub(r"(?<!\S)([+-])(?:1 )?", r"\1 ", terms).removeprefix("+ ")
            terms = re.sub("^- ", "-", terms)
            parts.append(f"d{name}/dt = {terms}" if rate else f"{name} → {terms}")
    return ", ".join(parts)


def _column_scales(matrices: np.ndarray) -> np.ndarray | None:
    """The columns' sizes, if the matrices show that these differ widely, as metres and seconds do.

    A change of units multiplies one of two opposite entries by a ratio, and divides the other.
    """
    unit = matrices / abs(matrices).max((1, 2), keepdims=True, initial=1e-300)
    if np.allclose(unit @ unit.mT, unit.mT @ unit, atol=4 * _TYPED):  # rotations, in like units
        return None
    products, eye = abs(unit * unit.mT), np.eye(unit.shape[1])
    k, i, j = np.nonzero(np.triu(products > _TYPED * products.max((1, 2), keepdims=True), 1))
    ratios = abs(unit[k, i, j] / unit[k, j, i])
    scales = np.exp(np.linalg.lstsq(eye[i] - eye[j], np.log(ratios) / 2)[0])
    return scales if scales.max() > 3 * scales.min() else None


def _generated(generators: np.ndarray, algebra: np.ndarray) -> SignedPermutations | MatrixGroup:
    d = generators.shape[1]
    rounded = np.array([from_matrix(each) for each in generators], int).reshape(-1, 2 * d)
    if not len(algebra) and np.allclose(as_matrices(rounded), generators, atol=1e-9):
        return SignedPermutations(rounded[(rounded != np.arange(2 * d)).any(1)])
    group = MatrixGroup.connected(algebra, 4 * _TYPED)
    if closure_error(group.algebra) > _TYPED:
        raise InputError("The algebra is not closed: add the commutators of its generators.")
    if not len(generators):
        return group
    if not np.allclose(abs(np.linalg.det(generators)), 1, atol=0.1):
        raise InputError("A generator of finite order has the determinant 1 or -1.")
    for tolerance in (1e-6, 4 * _TYPED):  # exact matrices first, whose elements may lie close
        if extended := group.extended(list(generators), tolerance):
            return extended
    raise InputError(
        f"These generators do not close into a group of at most {MOST_LISTED} elements, or 24 "
        "pieces beside an algebra. Give more digits, or pass a continuous group as algebra=."
    )


def _stack(matrices: Any, name: str) -> np.ndarray:
    stack = as_array(matrices, name).astype(float)
    stack = stack[None] if stack.ndim == 2 else stack
    square = stack.ndim == 3 and stack.shape[1] == stack.shape[2]
    if stack.size and not (square and np.isfinite(stack).all()):
        raise InputError(f"{name} must be finite square matrices; got shape {stack.shape}.")
    return stack


def _checked_names(columns: Any) -> tuple[str, ...] | None:
    if columns is None:
        return None
    names = tuple(map(str, columns))
    if isinstance(columns, str) or not names or len(set(names)) < len(names):
        raise InputError(f"columns must be a list of different names; got {columns!r}.")
    return names


def _parsed(permutation: Any, points: Mapping[Any, int], d: int) -> np.ndarray:
    if isinstance(permutation, Mapping):
        steps = list(permutation.items())
    elif np.iterable(permutation) and all(np.ndim(cycle) == 1 for cycle in permutation):
        loops = [list(cycle) for cycle in permutation]
        steps = [step for c in loops for step in zip(c, c[1:] + c[:1], strict=True)]
    else:
        raise InputError(
            f'A permutation is a list of cycles, such as [("a", "b")], or a mapping; got '
            f"{permutation!r}."
        )
    if unknown := [column for step in steps for column in step if column not in points]:
        raise InputError(f"{unknown[0]!r} is not one of the {d} columns.")
    element = np.arange(2 * d)
    for source, target in steps:
        element[points[target]] = points[source]
        element[(points[target] + d) % (2 * d)] = (points[source] + d) % (2 * d)
    if len(set(element)) < 2 * d or any(element[points[b]] != points[a] for a, b in steps):
        raise InputError(f"{permutation!r} is no permutation: each column must receive one value.")
    return signed(element[:d])


def _familiar(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The finite generators and the algebra of a group with a name."""
    if found := re.fullmatch(r"(S?)O\(([1-9]\d?)(?:, ?(\d))?\)", name):
        p, q = int(found[2]), int(found[3] or 0)
        eye, (i, j) = np.eye(p + q), np.triu_indices(p + q, 1)
        planes = eye[i, :, None] * eye[j, None]
        mirrors = [eye - 2 * np.diag(eye[k]) for k in [0, -1][: 0 if found[1] else 1 + (q > 0)]]
        if 2 <= p + q <= 32:
            algebra = (planes.mT - planes) * np.repeat([1, -1], [p, q])
            return np.reshape(mirrors, (-1, p + q, p + q)), algebra
    generators = None
    if (found := re.fullmatch(r"([CDSA])([1-9]\d{0,2})", name)) and found[1] in "CD":
        turn = Rotation.from_euler("z", 2 * np.pi / int(found[2])).as_matrix()[:2, :2]
        generators = [turn, np.diag([1.0, -1])][: 1 + (found[1] == "D")]
    elif found:
        eye = np.eye(n := int(found[2]))
        step = np.r_[1, 0, 2:n] if found[1] == "S" else np.r_[1, 2, 0, 3:n]
        turn = np.r_[1:n, 0] if found[1] == "S" or n % 2 else np.r_[0, 2:n, 1]
        generators = [eye[step], eye[turn]] if len(step) == n else [eye]
    elif name in ("T", "Td", "Th", "O", "Oh", "I", "Ih"):
        turns = Rotation.create_group(name[0])
        threefold = np.eye(3)[[1, 2, 0]]
        highest = {"T": 2, "O": 4, "I": 5}[name[0]]
        turn = turns[np.isclose(turns.magnitude(), 2 * np.pi / highest)][0].as_matrix()
        extra = {"": [], "d": [np.eye(3)[[1, 0, 2]]], "h": [-np.eye(3)]}[name[1:]]
        generators = [threefold, turn, *extra]
    if generators is None:
        raise InputError(
            f"{name!r} is not a name that Group knows. Try C6, D6, S5, A5, T, Td, Th, O, Oh, I, "
            "Ih, SO(3), O(3) or SO(3,1), with up to 32 dimensions; or pass matrices."
        )
    return np.array(generators), np.zeros((0, *generators[0].shape))
