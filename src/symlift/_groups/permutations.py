"""Groups that permute coordinates and flip their signs.

A signed permutation of m coordinates is held as a permutation ``p`` of the 2m entries of
``[x, -x]``: coordinate ``i`` of the image is entry ``p[i]``. The product g·h is then ``h[g]``.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sympy.combinatorics import Permutation, PermutationGroup

from symlift._groups.names import MOST_LISTED, finite_name


def signed(sources: np.ndarray) -> np.ndarray:
    """The whole permutation of ``[x, -x]``, from its first half."""
    m = sources.shape[-1]
    return np.concatenate([sources, (sources + m) % (2 * m)], axis=-1)


def permute(X: np.ndarray, element: np.ndarray) -> np.ndarray:
    """The rows of X under one element. Columns that are not flipped may hold words."""
    m = X.shape[1]
    moved, flipped = X[:, element[:m] % m], element[:m] >= m
    if flipped.any():
        moved[:, flipped] = -moved[:, flipped]
    return moved


def as_matrices(elements: np.ndarray) -> np.ndarray:
    m = elements.shape[-1] // 2
    sources = elements[..., :m, None]
    return (sources == np.arange(m)).astype(float) - (sources == np.arange(m, 2 * m))


def from_matrix(matrix: np.ndarray) -> np.ndarray:
    """The signed permutation nearest to a matrix."""
    rows, columns = linear_sum_assignment(abs(matrix), maximize=True)
    return signed(columns + len(matrix) * (matrix[rows, columns] < 0))


def orbit_labels(generators: np.ndarray) -> np.ndarray:
    """A number for each point, which the points of one orbit share."""
    size = generators.shape[1]
    points = np.tile(np.arange(size), len(generators))
    links = coo_array((np.ones(len(points)), (points, generators.ravel())), shape=(size, size))
    return connected_components(links, directed=False)[1]


def cycles(element: np.ndarray) -> list[list[int]]:
    """Each cycle once, as the entries of ``[x, -x]`` in the order in which a value visits them."""
    m, found = len(element) // 2, []
    for cycle in Permutation(np.argsort(element).tolist()).cyclic_form:
        if cycle[0] == min(point % m for point in cycle):  # and not its negative
            found.append(cycle)
    return found


@dataclass(frozen=True, eq=False)
class SignedPermutations:
    """The group of some ``generators``, ``(k, 2m)``.

    It is the product W ⋊ H. Exchanges of two coordinates and flips of one generate W, which may be
    enormous but is known by formula. H keeps the rows that W has sorted in sorted order, and is
    left to SymPy's Schreier–Sims algorithm. See Humphreys, "Reflection Groups and Coxeter Groups".
    """

    generators: np.ndarray
    periods: tuple[int, ...] = ()
    """For the shifts of a lattice, each generator's order. That saves work on large lattices."""

    def __post_init__(self) -> None:
        if (np.sort(self.generators, axis=1) != np.arange(2 * self.size)).any():
            raise ValueError("a generator is no permutation")

    @property
    def size(self) -> int:
        return self.generators.shape[1] // 2

    @property
    def moved(self) -> np.ndarray:
        """A mask of the coordinates that some element exchanges or flips."""
        return (self.generators[:, : self.size] != np.arange(self.size)).any(0)

    @cached_property
    def flippable(self) -> np.ndarray:
        """A mask of the coordinates whose sign may change alone."""
        moved = self.generators[:, : self.size] != np.arange(self.size)
        orbits = orbit_labels(self.generators % self.size)[: self.size]
        return np.isin(orbits, orbits[moved[moved.sum(1) == 1].any(0)])

    @cached_property
    def sets(self) -> list[np.ndarray]:
        """The sets of coordinates that may be put in any order."""
        m = self.size
        sources, flipped = self.generators[:, :m] % m, self.generators[:, :m] >= m
        flipped &= ~self.flippable
        swaps = sources[((sources != np.arange(m)).sum(1) == 2) & ~flipped.any(1)]
        if not len(swaps):
            return []
        labels = orbit_labels(swaps)
        while True:  # the image of such a set is one too
            first = np.unique(labels, return_index=True)[1][labels]
            images = np.empty_like(sources)
            np.put_along_axis(images, sources, sources[:, first], axis=1)
            if (merged := orbit_labels(np.vstack([first, images]))).max() == labels.max():
                break
            labels = merged
        # Where a generator flips part of a set, sorting is no normal form, and H takes the set.
        orbits = orbit_labels(sources)
        torn = np.isin(orbits, orbits[(flipped != flipped[:, first]).any(0)])
        sets = (np.flatnonzero((labels == label) & ~torn) for label in range(labels.max() + 1))
        return [members for members in sets if len(members) > 1]

    def sort(self, X: np.ndarray) -> np.ndarray:
        """The canonical form of each row under W: signs dropped, and each set ascending."""
        X = X.copy()
        X[:, self.flippable] = abs(X[:, self.flippable])
        for members in self.sets:
            keys = part = X[:, members]
            if X.dtype == object:  # words cannot be compared with a missing value
                keys = pd.factorize(part.ravel(), sort=True)[0].reshape(part.shape)
            X[:, members] = np.take_along_axis(part, keys.argsort(1), axis=1)
        return X

    @cached_property
    def remainder(self) -> "SignedPermutations":
        """H, which is what remains of the group once the rows are sorted."""
        reduced = np.unique(self._reduced(self.generators), axis=0)
        moves = (reduced != np.arange(2 * self.size)).any(1)
        return SignedPermutations(reduced[moves], self.periods if moves.all() else ())

    @cached_property
    def order(self) -> int:
        if self.periods:
            return math.prod(self.periods)
        sorting = math.prod(math.factorial(len(members)) for members in self.sets)
        return sorting * 2 ** int(self.flippable.sum()) * int(self.remainder._sympy.order())

    def elements(self) -> np.ndarray:
        """All of them, with the identity first."""
        listed = np.array(list(self._sympy.generate(af=True)))
        listed = listed if listed.shape[1] > self.size else signed(listed)
        return np.unique(listed, axis=0)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform draws: a product with one factor from each level of the stabiliser chain."""
        drawn = np.tile(np.arange(2 * self.size), (n, 1))
        sources = drawn[:, : self.size].copy()
        for members in self.sets:
            sources[:, members] = rng.permuted(sources[:, members], axis=1)
        sources += self.size * self.flippable * rng.integers(2, size=sources.shape)
        for level in self.remainder._sympy.basic_transversals:
            options = np.array([each.array_form for each in level.values()])
            options = options if options.shape[1] > self.size else signed(options)
            drawn = np.take_along_axis(drawn, options[rng.integers(len(options), size=n)], axis=1)
        return np.take_along_axis(drawn, signed(sources), axis=1)

    def has(self, element: np.ndarray) -> bool:
        reduced, group = self._reduced(element[None])[0], self.remainder._sympy
        if group.degree == self.size and (reduced[: self.size] >= self.size).any():
            return False
        return bool(group.contains(Permutation(reduced[: group.degree].tolist())))

    def nearest(self, matrix: np.ndarray) -> np.ndarray:
        """The element nearest to a matrix. A large group tries one, and else gives the identity."""
        if self.has(element := from_matrix(matrix)):
            return as_matrices(element)
        if self.order > MOST_LISTED:
            return np.eye(self.size)
        listed = self.elements()
        traces = np.hstack([matrix, -matrix])[np.arange(self.size), listed[:, : self.size]].sum(1)
        return as_matrices(listed[traces.argmax()])

    def matrices(self, elements: np.ndarray) -> np.ndarray:
        return as_matrices(elements)

    @cached_property
    def name(self) -> str:
        if self.periods:
            return " × ".join(f"C{period}" for period in self.periods)
        if self.order <= MOST_LISTED and (name := finite_name(self.generators, self.order)):
            return name
        alone, parts = self.flippable.copy(), []
        for members in sorted(self.sets, key=len, reverse=True):
            parts.append(f"(C2 ≀ S{len(members)})" if alone[members[0]] else f"S{len(members)}")
            alone[members] = False
        parts += [f"C2^{alone.sum()}".removesuffix("^1")] * bool(alone.any())
        sorting, rest = " × ".join(parts), self.remainder
        if rest.order == 1:
            return sorting.strip("()") if len(parts) == 1 else sorting
        if not parts:
            return finite_name(rest.generators, rest.order) or f"group of order {rest.order}"
        inside = np.concatenate([np.flatnonzero(self.flippable), *self.sets])
        if (rest.generators[:, inside] == inside).all():
            return f"{sorting} × {rest.name}"
        return f"({sorting}) ⋊ ({rest.name})"

    def _reduced(self, elements: np.ndarray) -> np.ndarray:
        """Each element, followed by the one of W that sorts the image of a sorted row."""
        m = self.size
        images = self.sort(np.r_[1 : m + 1, -1 : -m - 1 : -1][elements[:, :m]])
        return signed(abs(images) - 1 + m * (images < 0))

    def __getstate__(self) -> dict[str, object]:
        """SymPy's groups survive neither copying nor pickling, so that one is built again."""
        return {name: value for name, value in vars(self).items() if name != "_sympy"}

    @cached_property
    def _sympy(self) -> PermutationGroup:
        """On m points if no sign ever changes, and otherwise on 2m."""
        degree = self.size * (1 + bool((self.generators[:, : self.size] >= self.size).any()))
        listed = self.generators[:, :degree].tolist() or [list(range(degree))]
        return PermutationGroup([Permutation(each) for each in listed])
