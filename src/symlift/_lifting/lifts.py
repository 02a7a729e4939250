"""A fitted lift, and the maps that it defines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from symlift._arrays.moments.channels import Aside
from symlift._core.archive import Arrays
from symlift._core.verdict import Status, Verdict
from symlift._domains import translations
from symlift._domains.lattice import Lattice
from symlift._groups.group import Action
from symlift._groups.permutations import SignedPermutations, signed

_STANDING = {"found": 0, "approximate": 1, "none": 2, "unidentifiable": 2, "inconclusive": 2}


@dataclass(frozen=True, kw_only=True)
class Lift(ABC):
    """A map from features to the sites of a lattice, with the evidence for it.

    ``profile`` is the held-out correlation at each distance along each axis, and ``trouble`` says
    why a fit did not converge.
    """

    lattice: Lattice
    mixing: str
    verdict: Verdict
    profile: np.ndarray
    runner_up: tuple[Lattice, float] | None
    aside: Aside
    history: Arrays = field(default_factory=dict)
    n_iter: int = 1
    trouble: str = ""

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def forward(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def backward(self, lifted: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Move the hidden signal, and leave whatever the lift ignores as it is."""

    @abstractmethod
    def components(self) -> np.ndarray: ...

    @abstractmethod
    def generators(self) -> np.ndarray: ...

    @abstractmethod
    def resolution_filter(self) -> np.ndarray: ...

    @abstractmethod
    def action(self) -> Action:
        """The group of shifts, in which what leaves one edge enters at the other."""

    @abstractmethod
    def check(self) -> None:
        """Raise ``ValueError`` if arrays from a model file contradict each other."""

    def per_feature(self) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray | None]:
        """Each feature's coordinates, gain and stability, if it has a site of its own."""
        return None, None, None

    @property
    def standing(self) -> int:
        """Sorts lifts by their verdicts, the best first."""
        return _STANDING[self.verdict.status]

    def restated(self, status: Status, message: str) -> Self:
        return replace(self, verdict=replace(self.verdict, status=status, message=message))


@dataclass(frozen=True, kw_only=True)
class PermutationLift(Lift):
    """``sites`` holds each feature's site, or −1 for one that was set aside."""

    mixing: str = "permutation"
    sites: np.ndarray
    gains: np.ndarray
    stability: np.ndarray

    @property
    def n_features(self) -> int:
        return len(self.sites)

    def forward(self, rows: np.ndarray) -> np.ndarray:
        return _pick(rows, self._occupants)

    def backward(self, lifted: np.ndarray) -> np.ndarray:
        return _pick(lifted, self.sites)

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        moved = self.backward(translations.translate(self.forward(rows), self.lattice, steps))
        return np.where(self.sites < 0, rows, moved)

    def components(self) -> np.ndarray:
        return (self._occupants[:, None] == np.arange(self.n_features)).astype(np.float64)

    def generators(self) -> np.ndarray:
        generators = np.zeros((self.lattice.ndim, self.n_features, self.n_features))
        for axis, generator in enumerate(generators):
            source, target = self._occupants[np.array(self.lattice.steps(axis))]
            both = (source >= 0) & (target >= 0)
            generator[target[both], source[both]] = 1
        return generators

    def resolution_filter(self) -> np.ndarray:
        return translations.permutation_filter(self.sites, self.lattice)

    def action(self) -> Action:
        """Each empty site is one more column, after the features."""
        places, empty = self._occupants, self._occupants < 0
        places[empty] = self.n_features + np.arange(empty.sum())
        return Action(_shifts(self.lattice)).placed(places, None, self.n_features + empty.sum())

    def per_feature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sites = np.where(self.sites[:, None] < 0, -1, self.lattice.coordinates[self.sites])
        return sites, self.gains, self.stability

    def check(self) -> None:
        sites = self.sites
        if sites.ndim != 1 or not sites.max() < self.lattice.n_sites <= 2 * len(sites):
            raise ValueError("its arrays do not match its lattice")
        if np.bincount(sites[sites >= 0]).max() > 1:
            raise ValueError("two of its features share a site")

    @property
    def _occupants(self) -> np.ndarray:
        occupants = np.full(self.lattice.n_sites + 1, -1)  # the last takes the unused features
        occupants[self.sites] = np.arange(len(self.sites))
        return occupants[:-1]


@dataclass(frozen=True, kw_only=True)
class LinearLift(Lift):
    """``matrix`` has the shape ``(n_sites, n_features)``, and ``patterns`` is a right inverse.

    Each column of ``patterns`` is how one site shows in the features. With more features than
    sites, what no pattern explains is sensor noise.
    """

    matrix: np.ndarray
    patterns: np.ndarray

    @property
    def n_features(self) -> int:
        return self.matrix.shape[1]

    def forward(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.matrix.T.astype(np.result_type(rows, np.float32))

    def backward(self, lifted: np.ndarray) -> np.ndarray:
        return lifted @ self.patterns.T.astype(np.result_type(lifted, np.float32))

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        lifted = self.forward(rows)
        moved = self.backward(translations.translate(lifted, self.lattice, steps))
        return moved + (rows - self.backward(lifted))

    def components(self) -> np.ndarray:
        return self.matrix.copy()

    def generators(self) -> np.ndarray:
        steps = map(self.lattice.steps, range(self.lattice.ndim))
        return np.array([self.patterns[:, there] @ self.matrix[here] for here, there in steps])

    def resolution_filter(self) -> np.ndarray:
        return translations.padded_lift(self.matrix, self.lattice)[0]

    def action(self) -> Action:
        return Action(_shifts(self.lattice), self.matrix, self.patterns)

    def check(self) -> None:
        if (
            not self.matrix.shape
            == self.patterns.T.shape
            == (self.lattice.n_sites, self.n_features)
        ):
            raise ValueError("its arrays do not match its lattice")


def _shifts(lattice: Lattice) -> SignedPermutations:
    sites = np.arange(lattice.n_sites).reshape(lattice.shape)
    steps = np.array([np.roll(sites, 1, axis).ravel() for axis in range(lattice.ndim)])
    return SignedPermutations(signed(steps), lattice.shape)


def _pick(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those columns of ``rows``, with zeros for a column of −1."""
    picked = rows.take(columns, axis=1)
    picked[:, columns < 0] = 0
    return picked
