"""An estimated algebra with draws of its error, and the coordinates in which to read it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symlift._groups.lie.structure import balancing, closure_error, flat, homogeneous, orthonormal
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening, centred

_SIGMAS = 3  # standard errors, which is about the level of the other tests
_MOST_CONDITION = 1e7  # beyond it, rounding hides the thinnest direction


@dataclass(frozen=True)
class Estimate:
    """An orthonormal basis ``(k, r + 1, r + 1)`` of generators in the coordinates ``whitening``.

    Each of ``draws`` is the basis that another sample of the same size might have given. An error
    is the root mean square angle between a draw and the estimate, in any coordinates we like.
    """

    span: np.ndarray
    draws: list[np.ndarray]
    whitening: Whitening

    def error(self, view: Callable[[np.ndarray], np.ndarray] = lambda span: span) -> float:
        """The error, in radians, of the span of whatever ``view`` makes of the generators."""
        centre = orthonormal(view(self.span), -1)
        angles = [angle(orthonormal(view(draw), -1), centre) for draw in self.draws]
        return float(np.sqrt(np.mean(np.square(angles)))) if len(centre) else 0.0

    def generator_error(self) -> float:
        """The error of a generator in the user's coordinates."""
        whitening = self.whitening
        lengths = np.append(np.ones(len(whitening.mean)), whitening.spread.mean())
        return self.error(lambda span: centred(whitening.to_data(span), whitening.mean) / lengths)

    def direction_error(self, n_fixed: int) -> float:
        """The error, in the user's coordinates, of the directions that no generator moves."""

        def fixed(span: np.ndarray) -> np.ndarray:
            linear = span[:, :-1, :-1]
            vectors = np.linalg.eigh((linear.mT @ linear).sum(0))[1]
            return (self.whitening.colour @ vectors[:, :n_fixed]).T

        return self.error(fixed)

    def part(self, span: np.ndarray) -> "Estimate":
        """The estimate of a subalgebra, which errs as its share of the whole does."""
        own = flat(span) @ flat(self.span).T @ flat(self.span)
        errors = (own @ flat(draw).T @ flat(draw) - own for draw in self.draws)
        draws = [orthonormal(span + error.reshape(span.shape), -1) for error in errors]
        return Estimate(span, draws, self.whitening)

    def euclidean(self, affine: bool) -> "Estimate | None":
        """The nearest rigid rotations in the user's coordinates, unless the data rule them out.

        Whitening a thin disc magnifies its thickness. The data then fix the disc's plane sharply,
        but hardly say whether its axis is perpendicular to that plane or sheared. If they allow
        the perpendicular, it is the simpler answer and by far the sharper one.
        """
        whitening, rank = self.whitening, self.whitening.rank
        axes, sizes, _ = np.linalg.svd(whitening.colour, full_matrices=False)
        if sizes[0] > _MOST_CONDITION * sizes[-1]:
            return None
        if rank < len(axes):  # directions that the data do not span are then left alone
            whitening = replace(whitening, whiten=np.linalg.pinv(whitening.colour))
        i, j = np.triu_indices(rank, 1)
        planes = axes.T[i, :, None] * axes.T[j, None]
        rigid = whitening.from_data(homogeneous(planes - planes.mT, 0))
        if affine:
            rigid = np.concatenate([rigid, homogeneous(np.zeros((rank,) * 3), np.eye(rank))])
        if len(rigid) < len(self.span):
            return None
        rigid = orthonormal(rigid / np.linalg.norm(rigid, axis=(1, 2), keepdims=True), -1)

        def project(span: np.ndarray) -> np.ndarray:
            return orthonormal(np.tensordot(flat(span) @ flat(rigid).T, rigid, 1), -1)

        if angle(self.span, rigid) > _SIGMAS * self.error() + 1e-9:
            return None
        return Estimate(project(self.span), list(map(project, self.draws)), whitening)

    def balanced(self) -> "Estimate":
        """The same algebra in coordinates where its rotations and boosts have their usual form.

        The symmetries of a map owe nothing to the spread of the rows, so whitening may distort
        them until a small eigenvalue of the Killing form cannot be told from none.
        """
        change = balancing(orthonormal(self.span[:, :-1, :-1], 0.15))
        if change is None:
            return self
        old, back = self.whitening, np.linalg.inv(change)
        left, right = homogeneous(change, 0, 1), homogeneous(back, 0, 1)
        span, *draws = (orthonormal(left @ s @ right, -1) for s in (self.span, *self.draws))
        found = Estimate(span, draws, Whitening(old.mean, change @ old.whiten, old.colour @ back))
        return found if max(closure_error(span), found.error()) < 0.1 else self


def angle(unit: np.ndarray, other: np.ndarray) -> float:
    """The angle by which a typical member of one orthonormal stack leaves the span of another."""
    outside = flat(unit) - flat(unit) @ flat(other).T @ flat(other)
    return float(np.arcsin(min(np.linalg.norm(outside) / np.sqrt(max(len(unit), 1)), 1)))
