"""A fitted lift: the maps that it defines, and its form in a model file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from symlift._core.archive import Arrays, State
from symlift._domains import translations
from symlift._domains.lattice import Lattice
from symlift._lifting.moments.channels import Aside
from symlift._lifting.testing.verdict import Status, Verdict

_STANDING = {"found": 0, "approximate": 1, "none": 2, "unidentifiable": 2}
_HISTORY = "history."


@dataclass(frozen=True, kw_only=True)
class Lift(ABC):
    """A map from features to the sites of a lattice, with the evidence for it.

    ``profile`` is the held-out correlation at each distance along each axis, and ``trouble`` says
    why a fit did not converge.
    """

    ARRAYS: ClassVar[tuple[str, ...]]  # the fields of a subclass that a model file holds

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

    def export(self) -> tuple[State, Arrays]:
        state = {
            "axes": self.lattice.axes,
            "mixing": self.mixing,
            "verdict": self.verdict._export(),
            "runner_up": self.runner_up and (self.runner_up[0].axes, self.runner_up[1]),
            "set_aside": [(feature, *why) for feature, why in self.aside.items()],
            "n_iter": self.n_iter,
            "trouble": self.trouble,
        }
        arrays = {name: getattr(self, name) for name in ("profile", *self.ARRAYS)}
        return state, arrays | {_HISTORY + name: value for name, value in self.history.items()}

    @classmethod
    def restore(cls, state: State, arrays: Arrays) -> Self:
        rival = state["runner_up"]
        history = {k.removeprefix(_HISTORY): v for k, v in arrays.items() if k.startswith(_HISTORY)}
        lift = cls(
            lattice=Lattice.from_axes(state["axes"]),
            mixing=state["mixing"],
            verdict=Verdict._restore(state["verdict"]),
            profile=arrays["profile"],
            runner_up=rival and (Lattice.from_axes(rival[0]), rival[1]),
            aside={feature: (reason, twin) for feature, reason, twin in state["set_aside"]},
            history=history,
            n_iter=state["n_iter"],
            trouble=state["trouble"],
            **{name: arrays[name] for name in cls.ARRAYS if name in arrays},
        )
        lift.check()
        return lift


@dataclass(frozen=True, kw_only=True)
class PermutationLift(Lift):
    """``sites`` holds each feature's site, or −1 for one that was set aside."""

    ARRAYS = ("sites", "gains", "stability")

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


def _pick(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those columns of ``rows``, with zeros for a column of −1."""
    picked = rows.take(columns, axis=1)
    picked[:, columns < 0] = 0
    return picked
