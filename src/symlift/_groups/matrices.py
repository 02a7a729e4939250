"""Groups of general matrices: a Lie algebra, and one element from each connected component.

Measured or rounded generators are only nearly a group. They are moved to an exact one nearby,
because a model can be exactly invariant under nothing less.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag, expm

from symlift._groups.lie.elements import is_compact, random_elements
from symlift._groups.lie.names import algebra_name
from symlift._groups.lie.structure import flat, homogeneous, orthonormal, rectified
from symlift._groups.names import MOST_LISTED, finite_name

_MOST_COMPONENTS = 24  # beside an algebra, where every comparison of two elements is a search
_ROUNDING = 1e-9  # the error of a few products of exact elements


@dataclass(frozen=True, eq=False)
class MatrixGroup:
    """``components`` starts with the identity. With ``algebra``, ``generators`` generate them.

    ``algebra`` is an orthonormal basis, and may be empty. The coordinates should be ones in which
    a compact group is nearly orthogonal.
    """

    generators: np.ndarray
    components: np.ndarray
    algebra: np.ndarray
    algebra_name: str | None = None
    known_name: str | None = None

    @classmethod
    def connected(cls, algebra: np.ndarray, tolerance: float, name: str | None = None) -> Self:
        """The group of an algebra whose generators are each known to within ``tolerance``."""
        algebra, size = rectified(orthonormal(algebra, 1e-9), tolerance), algebra.shape[1]
        if name is None and len(algebra):
            name = algebra_name(homogeneous(algebra, 0), tolerance)
        return cls(np.zeros((0, size, size)), np.eye(size)[None], algebra, name)

    @classmethod
    def product(cls, first: "MatrixGroup", second: "MatrixGroup") -> Self:
        """The direct product, on the coordinates of one and then those of the other."""
        size = first.size + second.size

        def widened(kind: str, rest: float) -> tuple[np.ndarray, np.ndarray]:
            left = [block_diag(each, rest * np.eye(second.size)) for each in getattr(first, kind)]
            right = [block_diag(rest * np.eye(first.size), each) for each in getattr(second, kind)]
            return np.reshape(left, (-1, size, size)), np.reshape(right, (-1, size, size))

        left, right = widened("components", 1)
        names = [group.name for group in (first, second) if group.name != "trivial"]
        return cls(
            np.vstack(widened("generators", 1)),
            (left[:, None] @ right).reshape(-1, size, size),
            np.vstack(widened("algebra", 0)),
            known_name=" × ".join(names) or None,
        )

    @property
    def size(self) -> int:
        return self.components.shape[1]

    @property
    def order(self) -> int:
        return len(self.components)

    def extended(self, generators: Sequence[np.ndarray], tolerance: float) -> Self | None:
        """The group with more generators, or None if they do not close up into a finite list.

        Two matrices count as one if they differ by less than ``tolerance`` in Frobenius norm.
        """
        generators = [*self.generators, *generators]
        group, done = self, 0
        while done < group.order:
            fresh, done = group.components[done:], group.order
            products = (np.array(generators)[:, None] @ fresh).reshape(-1, self.size, self.size)
            for product in products[group.distances(products) > tolerance]:
                if group.distances(product[None])[0] > tolerance:
                    group = replace(group, components=np.vstack([group.components, [product]]))
                if group.order > (_MOST_COMPONENTS if len(self.algebra) else MOST_LISTED):
                    return None
            if not abs(group.components).max() < 1 / _ROUNDING:
                return None
        return replace(group, generators=np.array(generators))._averaged(tolerance)

    def _averaged(self, tolerance: float) -> Self | None:
        """The exact group nearby, by Kazhdan's averaging ρ(g) ← mean over h of ρ(gh) ρ(h)⁻¹.

        See D. Kazhdan, "On ε-representations" (1982). A sample of h takes the place of the group.
        """
        rng, group = np.random.default_rng(0), self
        moved = self._locate(self.generators)[0]
        picks = np.r_[moved, rng.permutation(self.order)[:16], [0] * 8 * bool(len(self.algebra))]
        picks, turns = picks.astype(int), self._connected_sample(len(picks), rng)

        def products(components: np.ndarray) -> np.ndarray:
            return (components[:, None] @ turns @ components[picks]).reshape(-1, *turns.shape[1:])

        index, images = self._locate(products(self.components))
        for _ in range(200):
            old = group.components
            inverses = np.linalg.inv(turns @ old[picks])
            new = (images.reshape(self.order, *turns.shape) @ inverses).mean(1)
            new[0], group = old[0], replace(group, components=new)
            remainders = images @ np.linalg.inv(old)[index]
            images = group._slide(products(new), remainders @ new[index])
            if abs(images - products(new)).max() < _ROUNDING:
                generators = group._locate(self.generators)[1]
                close = np.linalg.norm(generators - self.generators, axis=(1, 2)) < tolerance
                return replace(group, generators=generators) if close.all() else None
            if not abs(new - self.components).max() < 4 * tolerance:
                break
        return None

    def elements(self) -> np.ndarray:
        return self.components

    def matrices(self, elements: np.ndarray) -> np.ndarray:
        return elements

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self._connected_sample(n, rng) @ self.components[rng.integers(self.order, size=n)]

    def nearest(self, matrix: np.ndarray) -> np.ndarray:
        return self._locate(matrix[None])[1][0]

    def distances(self, targets: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self._locate(targets)[1] - targets, axis=(1, 2))

    def _locate(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The component nearest to each target, and the nearest element in it."""
        if not len(self.algebra):
            index = _gaps(targets, self.components).argmin(1)
            return index, self.components[index]
        turns, starts = self._turns, []
        for component in self.components:  # a descent can end in a local minimum, so try several
            best = np.argsort(_gaps(targets, turns @ component), axis=1)[:, :3]
            starts.append(turns[best] @ component)
        ends = self._slide(targets[:, None], np.concatenate(starts, axis=1), 1e-2, 10)
        index = np.linalg.norm(ends - targets[:, None], axis=(2, 3)).argmin(1)
        return index // 3, self._slide(targets, ends[np.arange(len(targets)), index])

    def _slide(
        self, targets: np.ndarray, starts: np.ndarray, until: float = 1e-13, most: int = 60
    ) -> np.ndarray:
        """Move each start towards its target by gradient steps along the algebra."""
        shape, basis = starts.shape, flat(self.algebra)
        current = starts.reshape(-1, self.size, self.size).copy()
        targets = np.broadcast_to(targets, shape).reshape(current.shape)
        live = np.arange(len(current) * bool(len(basis)))
        for _ in range(most):
            if not len(live):
                break
            misses = targets[live] @ np.linalg.inv(current[live]) - np.eye(self.size)
            steps = flat(misses) @ basis.T
            lengths = np.linalg.norm(steps, axis=1)
            steps /= np.maximum(lengths / np.sqrt(self.size), 1)[:, None]
            current[live] = expm(np.tensordot(steps, self.algebra, 1)) @ current[live]
            live = live[(lengths > until) & (abs(current[live]).max((1, 2)) < 1e4)]
        return current.reshape(shape)

    @cached_property
    def _turns(self) -> np.ndarray:
        return np.vstack(
            [self.components[:1], self._connected_sample(64, np.random.default_rng(0))]
        )

    def _connected_sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if not len(self.algebra):
            return np.tile(np.eye(self.size), (n, 1, 1))
        unit = homogeneous(self.algebra, 0)
        return random_elements(unit, [self.algebra], n, None, is_compact(unit, 0.04), rng)[0]

    @cached_property
    def name(self) -> str:
        if self.known_name:
            return self.known_name
        table = np.array([self._locate(each @ self.components)[0] for each in self.generators])
        finite = finite_name(table, self.order) or f"group of order {self.order}"
        if not len(self.algebra):
            return finite
        name = (self.algebra_name or "").upper().replace("⊕", "×").replace("SP(", "Sp(")
        name = name or f"Lie group of dimension {len(self.algebra)}"
        if self.order == 1:
            return name
        # A mirror of an even number of dimensions reverses one plane of rotation, and with it an
        # odd number of generators. One of an odd number is a rotation times −1, which commutes.
        turned = self.components[:, None] @ self.algebra @ np.linalg.inv(self.components)[:, None]
        adjoint = turned.reshape(self.order, len(self.algebra), -1) @ flat(self.algebra).T
        reverses = bool((np.linalg.det(adjoint) < 0).any())
        simple = name.startswith("SO(") and name[3:-1].isdigit()
        if simple and self.order == 2 and (reverses or int(name[3:-1]) % 2):
            return name[1:]
        if name == "SO(2)" and not reverses:
            return f"SO(2) × {finite}"
        return f"{name} extended by {finite}"


def _gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Squared distances between two stacks, less a term that depends on the first alone."""
    return (flat(second) ** 2).sum(1) - 2 * flat(first) @ flat(second).T
