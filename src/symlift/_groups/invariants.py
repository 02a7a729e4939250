"""Functions of a row that a group leaves unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import null_space, orth, qr

from symlift._core.errors import InputError
from symlift._groups.group import Action
from symlift._groups.lie.structure import flat, invariant_forms, orthonormal, sparse_basis
from symlift._groups.matrices import MatrixGroup
from symlift._groups.permutations import SignedPermutations, orbit_labels

_EXACT = 1e-6  # the tolerance for the null spaces of an exact group
_MOST_CUBIC = 15  # coordinates, which have 680 cubic monomials
_MOST_PAIR_SUMS = 500  # orbits of pairs; a group that moves little has d²/2 of them


@dataclass(frozen=True)
class Polynomials:
    """The invariants of degree 1 to 3 of a connected group, less the products of lower ones."""

    linear: np.ndarray
    quadratic: np.ndarray
    cubic: np.ndarray
    """Coefficients of the monomials in ``coordinates @ x``."""
    coordinates: np.ndarray

    @classmethod
    def of(cls, action: Action) -> "Polynomials":
        """Linear and quadratic ones come in a basis that is sparse in the user's columns."""
        (analysis, synthesis), inner = action.frame(), action.inner
        algebra, m = getattr(inner, "algebra", np.zeros((0, inner.size, inner.size))), inner.size
        spread = action.spread()
        outside = null_space(synthesis.T / spread).T / spread
        fixed = null_space(np.vstack([np.zeros((1, m)), *algebra.mT]), _EXACT).T
        linear = sparse_basis(np.vstack([fixed @ analysis, outside]), 1 / spread)
        forms, cubic = np.zeros((0, m, m)), np.zeros((0, 0))
        if len(algebra):
            every, own = invariant_forms(algebra, _EXACT), fixed.T @ fixed
            forms = orthonormal(every - own @ every @ own, 0.5)
            cubic = _cubic(algebra, fixed, every) if m <= _MOST_CUBIC else cubic
        quadratic = sparse_basis(analysis.T @ forms @ analysis, 1 / np.outer(spread, spread))
        if len(quadratic) in (2, 3) and (abs(quadratic) > 0.05).mean() > 0.5:
            # No basis is natural here, so the directions between are given too. Trees need them.
            unit = orthonormal(forms, -1)
            i, j = np.triu_indices(len(unit), 1)
            quadratic = (
                analysis.T @ np.vstack([unit, unit[i] + unit[j], unit[i] - unit[j]]) @ analysis
            )
        if not len(linear) + len(quadratic) + len(cubic):
            raise InputError(f"{inner.name} keeps no polynomial of degree 3 or less.")
        return cls(linear, quadratic, cubic, analysis)

    def names(self, columns: Sequence[str]) -> list[str]:
        """As for ``Invariants``, although a polynomial is not named after its columns."""
        count = len(self.linear) + len(self.quadratic) + len(self.cubic)
        return [f"invariant{j}" for j in range(count)]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        columns = [X @ self.linear.T, *((X @ form * X).sum(1) for form in self.quadratic)]
        if len(self.cubic):
            columns.append(_monomials(X @ self.coordinates.T) @ self.cubic.T)
        return np.column_stack(columns)


def _triples(m: int) -> np.ndarray:
    return np.array(list(combinations_with_replacement(range(m), 3))).T


def _monomials(Z: np.ndarray) -> np.ndarray:
    i, j, k = _triples(Z.shape[1])
    return Z[:, i] * Z[:, j] * Z[:, k]


def _cubic(algebra: np.ndarray, fixed: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Cubics whose derivative along the algebra vanishes at random points, such as a·(b × c)."""
    rng, (i, j, k) = np.random.default_rng(0), _triples(m := algebra.shape[1])
    Z = rng.standard_normal((2 * len(i) + 8, m))
    fields = np.tensordot(rng.standard_normal((len(Z), len(algebra))), algebra, 1)
    V = np.einsum("nij,nj->ni", fields, Z)
    rates = V[:, i] * Z[:, j] * Z[:, k] + Z[:, i] * (V[:, j] * Z[:, k] + Z[:, j] * V[:, k])
    cubics = null_space(np.linalg.qr(rates, mode="r"), _EXACT)
    if cubics.size and len(fixed):
        values = np.einsum("ni,qij,nj->nq", Z, forms, Z)
        products = flat(values[:, :, None] * (Z @ fixed.T)[:, None])
        lower = orth(np.linalg.lstsq(_monomials(Z), products)[0], _EXACT)
        cubics = cubics @ null_space(lower.T @ cubics, _EXACT)
    return cubics.T


class Invariants:
    """Invariant features of rows, with a name for each.

    Permuted columns give their sorted values, and sums of products over each orbit of pairs.
    A continuous group gives polynomials. The components of a group of matrices then give max
    filters, max over g of t·f(gx), for fixed templates t: see Cahill, Iverson, Mixon and Packer,
    "Group-invariant max filtering".
    """

    def __init__(self, action: Action) -> None:
        self._action, inner = action, action.inner
        if isinstance(inner, MatrixGroup):
            self._prepare_filters(inner)
            return
        if action.analysis is not None:
            self._outside = null_space(action.frame()[1].T).T
        self._prepare_orbits(inner)

    def names(self, columns: Sequence[str]) -> list[str]:
        """The name of each feature, given those of the columns."""
        inner, names = self._action.inner, []
        if isinstance(inner, MatrixGroup):
            names = [f"invariant{j}" for j in range(len(self._kept))]
            return names + [f"max_filter{j}" for j in range(len(self._templates))]
        if self._action.analysis is not None:
            columns = [f"z{j}" for j in range(inner.size)]
        for members, _, unsigned in self._orbits:
            stem = f"abs({columns[members[0]]})" if unsigned else columns[members[0]]
            ranks = [f"{stem}_sorted{k}" for k in range(len(members))]
            names += ranks if len(members) > 1 else [stem]
        for i, j, _, powers in self._pairs:
            factors = zip((columns[i[0]], columns[j[0]]), powers, strict=True)
            names.append(f"sum({'*'.join(x if n == 1 else f'{x}^{n}' for x, n in factors)})")
        return names + [f"invariant{j}" for j in range(self._action.n_features - inner.size)]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if isinstance(self._action.inner, MatrixGroup):
            values, images = self._polynomials(X), self._templates
            peaks = [(values @ each.T).max(1) for each in images]
            return np.column_stack([values @ self._kept.T, *peaks])
        if self._action.analysis is None:
            return self._orbit_features(X)
        return np.c_[self._orbit_features(X @ self._action.analysis.T), X @ self._outside.T]

    def _prepare_filters(self, inner: MatrixGroup) -> None:
        self._polynomials, rng = Polynomials.of(self._action), np.random.default_rng(0)
        synthesis = self._action.frame()[1]
        count = self._polynomials(synthesis.T).shape[1]
        points = rng.standard_normal((4 * count + 8, self._action.n_features))
        points *= self._action.spread()
        values = self._polynomials(points)
        scale = np.linalg.norm(values, axis=0) / np.sqrt(len(points))
        dual = np.linalg.pinv(values / scale)
        # Each component acts on the polynomials by a matrix.
        moved = (self._polynomials(self._action.move(points, g)) for g in inner.components)
        matrices = np.array([(dual @ (each / scale)).T for each in moved])
        mean = matrices.mean(0)
        rank = round(np.trace(mean))
        self._kept = mean[np.sort(qr(mean.T, mode="r", pivoting=True)[1][:rank])]
        self._kept = self._kept / scale * scale[abs(self._kept).argmax(1), None]
        # Twice as many generic templates as dimensions tell all orbits apart.
        templates = rng.standard_normal((2 * count * (rank < count), count))
        templates /= np.linalg.norm(templates, axis=1, keepdims=True)
        self._templates = np.einsum("ti,gij->tgj", templates, matrices) / scale

    def _prepare_orbits(self, inner: SignedPermutations) -> None:
        m, labels = inner.size, orbit_labels(inner.generators)
        orbits = np.minimum(labels[:m], labels[m:])
        self._orbits = []
        for members in (np.flatnonzero(orbits == orbit) for orbit in dict.fromkeys(orbits)):
            first = members[0]
            unsigned = bool(labels[first] == labels[first + m])
            self._orbits.append(
                (members, np.where(labels[members] == labels[first], 1, -1), unsigned)
            )
        self._pairs = _pair_orbits(inner, labels) if inner.remainder.order > 1 else []

    def _orbit_features(self, Z: np.ndarray) -> np.ndarray:
        columns = [
            np.sort(abs(Z[:, members]) if unsigned else Z[:, members] * signs, axis=1)
            for members, signs, unsigned in self._orbits
        ]
        for i, j, signs, (a, b) in self._pairs:  # sorted terms give the same sum to the last bit
            columns.append(np.sort(Z[:, i] ** a * Z[:, j] ** b * signs, axis=1).sum(1))
        return np.column_stack(columns)


def _pair_orbits(
    inner: SignedPermutations, labels: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, int]]]:
    """Orbit sums of the monomials of two coordinates, up to degree 4, as columns, signs and powers.

    A sum over all pairs from two orbits follows from the sorted values, and is left out.
    """
    m, sizes, found = inner.size, np.bincount(labels), []
    i, j = np.divmod(np.arange(m * m), m)
    sources, flipped = inner.generators[:, :m] % m, inner.generators[:, :m] >= m
    for a, b in ((1, 1), (1, 2), (2, 2), (1, 3))[: 3 + flipped.any()]:
        # A monomial with its sign is a point, on which the group acts by signed permutations.
        mirrored = np.minimum(i * m + j, j * m + i) if a == b else i * m + j
        first = np.r_[mirrored, mirrored + m * m]
        for source, flips in zip(sources, flipped, strict=True):
            image = source[i] * m + source[j] + m * m * ((a * flips[i] + b * flips[j]) % 2)
            orbits = orbit_labels(np.array([first, np.r_[image, (image + m * m) % (2 * m * m)]]))
            first = np.unique(orbits, return_index=True)[1][orbits]
        plus, minus = np.split(first, 2)
        key, order = np.minimum(plus, minus), np.flatnonzero(i < j if a == b else i != j)
        order = order[np.argsort(key[order], kind="stable")]
        for members in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
            p, q = i[members[0]], j[members[0]]
            signs = np.where(plus[members] == plus[members[0]], 1, -1)
            odd = [a % 2 and labels[p] == labels[p + m], b % 2 and labels[q] == labels[q + m]]
            widths = [sizes[labels[c]] // (1 + (labels[c] == labels[c + m])) for c in (p, q)]
            same = labels[p] in (labels[q], labels[q + m])
            whole = widths[0] * (widths[1] - same) // (2 if same and a == b else 1)
            vanishes = plus[members[0]] == minus[members[0]]
            if not vanishes and (any(odd) or len(members) < whole):
                found.append((i[members], j[members], signs, (a, b)))
    return sorted(found, key=lambda orbit: (sum(orbit[3]), len(orbit[0])))[:_MOST_PAIR_SUMS]
