"""Whether the data need a hidden vector, and the symmetry that constant vectors leave."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import null_space, orth
from scipy.stats import wilcoxon

FEWEST_HELD_OUT = 12
"""With fewer held-out samples, no signed-rank test reaches the level used here."""

UNEXPLAINED = 0.5**0.5
"""A relative RMS error above this leaves more than half of the variance."""


@dataclass(frozen=True)
class HiddenVectorEvidence:
    """What held-out data say about hidden vectors.

    Attributes
    ----------
    n_needed : int or None
        How many hidden vectors the data need; None if the held-out samples are too few to tell.
    errors : tuple of float
        The held-out RMS error with 0, 1, ... hidden vectors, relative to the size of the target.

    Examples
    --------
    >>> from symlift import HiddenVectorEvidence
    >>> print(HiddenVectorEvidence(n_needed=1, errors=(0.4, 0.01)))
    The data need 1 hidden vector (held-out error 0.4 with 0, 0.01 with 1).
    """

    n_needed: int | None
    errors: tuple[float, ...]

    @property
    def needed(self) -> bool:
        """Whether the data were shown to need at least one."""
        return bool(self.n_needed)

    def doubt(self, wanted: int | None) -> str | None:
        """A warning for someone who asked for ``wanted`` vectors, if the data do not back them."""
        if self.n_needed is None:
            return f"{self} Do not trust hidden_vectors_ or active_symmetry_ without more."
        if self.n_needed < (wanted or 0):
            return (
                f"{self} Not all of hidden_vectors_ can be trusted; set hidden_vectors='auto' to "
                "keep only those that are needed."
            )
        return None

    def __str__(self) -> str:
        errors = ", ".join(f"{error:.2g} with {k}" for k, error in enumerate(self.errors))
        if self.n_needed is None:
            verdict = "There are too few samples to tell how many hidden vectors are needed"
        elif self.n_needed:
            verdict = f"The data need {self.n_needed} hidden vector" + "s" * (self.n_needed > 1)
        elif min(self.errors) > UNEXPLAINED:
            verdict = "No hidden vector helps, but no model explains even half of the data"
        else:
            verdict = "The data show no need for a hidden vector"
        return f"{verdict} (held-out error {errors})."


@dataclass(frozen=True, eq=False)
class ActiveSymmetry:
    """The rotations and reflections of the system that leave its constant vectors alone.

    Attributes
    ----------
    axes : ndarray of shape (r, dim)
        An orthonormal basis of the directions that are held fixed.

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import ActiveSymmetry
    >>> print(ActiveSymmetry.fixing(np.array([[0, 0, 9.8]])))
    O(2) about (0, 0, 1)
    """

    axes: np.ndarray

    @classmethod
    def fixing(cls, vectors: np.ndarray) -> "ActiveSymmetry":
        """The stabiliser of ``vectors``; those within a milliradian of a line count as one."""
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        directions = (vectors / np.where(lengths > 0, lengths, 1))[lengths[:, 0] > 0]
        if not len(directions):
            return cls(directions)
        axes = orth(directions.T, rcond=1e-3).T
        return cls(axes * np.where(axes @ directions[0] < 0, -1, 1)[:, None])

    @property
    def group(self) -> str:
        """``"O(2)"`` about one axis in space; ``"O(1)"`` is a single mirror, ``"O(0)"`` nothing."""
        return f"O({self.axes.shape[1] - len(self.axes)})"

    @property
    def generators(self) -> np.ndarray:
        """Antisymmetric matrices ``(m, dim, dim)`` whose exponentials are the rotations."""
        dim = self.axes.shape[1]
        free = null_space(self.axes).T if len(self.axes) else np.eye(dim)
        planes = [np.outer(b, a) - np.outer(a, b) for a, b in combinations(free, 2)]
        return np.reshape(planes, (-1, dim, dim))

    def __str__(self) -> str:
        axes = ["(" + ", ".join(f"{round(x, 4) + 0:g}" for x in axis) + ")" for axis in self.axes]
        return f"{self.group} about {' and '.join(axes)}" if axes else self.group


def n_axes(vectors: np.ndarray) -> int:
    """How many independent directions the vectors fix."""
    return len(ActiveSymmetry.fixing(vectors).axes)


def stray_samples(errors: np.ndarray, total: float, noun: str, numbers: np.ndarray) -> str | None:
    """A warning if a few samples hold most of the squared ``errors`` of a poor fit.

    ``total`` is the sum of squares that there was to explain, and ``numbers`` are the samples'
    places in the user's data.
    """
    worst = np.argsort(-errors)[: max(1, len(errors) // 50)]
    worst = worst[errors[worst] > max(100 * np.median(errors), errors.max() / 100)]
    if errors.sum() <= 0.01 * total or errors[worst].sum() < 2 / 3 * errors.sum():
        return None
    listed = ", ".join(map(str, numbers[worst[:5]])) + ", …" * (len(worst) > 5)
    return (
        f"{errors[worst].sum() / errors.sum():.0%} of the squared error lies in {len(worst)} "
        f"{noun}(s): {listed}, counting from 0. If they are faulty, drop them and fit again, "
        "because they pull the whole fit towards them."
    )


def clearly_lower(errors: np.ndarray, others: np.ndarray) -> bool:
    """Whether paired errors are lower than ``others`` by more than chance allows (p < 0.001)."""
    if np.array_equal(errors, others):
        return False
    return bool(wilcoxon(others - errors, alternative="greater").pvalue < 1e-3)
