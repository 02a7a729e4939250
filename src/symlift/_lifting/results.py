"""A fitted lift: the maps that it defines, and its form in a model file."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from symlift._core.archive import Arrays, State
from symlift._domains import translations
from symlift._domains.lattice import Lattice
from symlift._lifting.moments.channels import Aside
from symlift._lifting.testing.decision import Measure, Verdict

_ARRAYS = ("profile", "sites", "gains", "stability", "matrix")


@dataclass(frozen=True)
class Lift:
    """A permutation has ``sites``, each feature's site or −1, with ``gains`` and ``stability``.

    Any other lift has the ``matrix`` of shape ``(n_sites, n_features)``. ``profile`` is the
    held-out correlation at each distance along each axis, and ``trouble`` says why a fit did not
    converge.
    """

    lattice: Lattice
    mixing: str
    verdict: Verdict
    profile: np.ndarray
    runner_up: tuple[Lattice, float] | None
    aside: Aside
    sites: np.ndarray | None = None
    gains: np.ndarray | None = None
    stability: np.ndarray | None = None
    matrix: np.ndarray | None = None
    history: Arrays = field(default_factory=dict)
    n_iter: int = 1
    trouble: str = ""

    @property
    def n_features(self) -> int:
        return self._dense.shape[1] if self.sites is None else len(self.sites)

    def forward(self, rows: np.ndarray) -> np.ndarray:
        if self.sites is None:
            return rows @ self._dense.T.astype(np.result_type(rows, np.float32))
        return _pick(rows, self._occupants)

    def backward(self, lifted: np.ndarray) -> np.ndarray:
        if self.sites is None:
            return lifted @ self._inverse.T.astype(np.result_type(lifted, np.float32))
        return _pick(lifted, self.sites)

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Move the hidden signal, and leave whatever the lift ignores as it is."""
        lifted = self.forward(rows)
        moved = self.backward(translations.translate(lifted, self.lattice, steps))
        if self.sites is None:
            return moved + (rows - self.backward(lifted))
        return np.where(self.sites < 0, rows, moved)

    def components(self) -> np.ndarray:
        if self.sites is None:
            return self._dense.copy()
        return (self._occupants[:, None] == np.arange(self.n_features)).astype(np.float64)

    def generators(self) -> np.ndarray:
        generators = np.zeros((self.lattice.ndim, self.n_features, self.n_features))
        for axis, generator in enumerate(generators):
            here, there = self.lattice.steps(axis)
            if self.sites is None:
                generator[:] = self._inverse[:, there] @ self._dense[here]
            else:
                source, target = self._occupants[here], self._occupants[there]
                both = (source >= 0) & (target >= 0)
                generator[target[both], source[both]] = 1
        return generators

    def export(self) -> tuple[State, Arrays]:
        verdict = self.verdict
        state = {
            "axes": self.lattice.axes,
            "mixing": self.mixing,
            "verdict": vars(verdict) | {"evidence": dict(verdict.evidence)},
            "runner_up": self.runner_up and (self.runner_up[0].axes, self.runner_up[1]),
            "set_aside": [(feature, *why) for feature, why in self.aside.items()],
            "n_iter": self.n_iter,
            "trouble": self.trouble,
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}
        return state, arrays | {f"history.{name}": value for name, value in self.history.items()}

    @classmethod
    def restore(cls, state: State, arrays: Arrays) -> Self:
        evidence = {name: Measure(*pair) for name, pair in state["verdict"]["evidence"].items()}
        rival = state["runner_up"]
        lift = cls(
            Lattice.from_axes(state["axes"]),
            state["mixing"],
            Verdict(**state["verdict"] | {"evidence": evidence}),
            runner_up=rival and (Lattice.from_axes(rival[0]), rival[1]),
            aside={feature: (reason, twin) for feature, reason, twin in state["set_aside"]},
            history={k.removeprefix("history."): v for k, v in arrays.items() if k not in _ARRAYS},
            n_iter=state["n_iter"],
            trouble=state["trouble"],
            **{name: arrays[name] for name in _ARRAYS if name in arrays},
        )
        n_sites = lift.lattice.n_sites
        if lift.sites is None:
            fits = lift.matrix is not None and lift.matrix.ndim == 2 and len(lift.matrix) == n_sites
        else:
            fits = lift.sites.ndim == 1 and lift.sites.max() < n_sites <= 2 * len(lift.sites)
        if not fits:
            raise ValueError("its arrays do not match its lattice")
        return lift

    @property
    def _dense(self) -> np.ndarray:
        assert self.matrix is not None
        return self.matrix

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.pinv(self._dense)

    @property
    def _occupants(self) -> np.ndarray:
        assert self.sites is not None
        occupants = np.full(self.lattice.n_sites + 1, -1)  # the last takes the unused features
        occupants[self.sites] = np.arange(len(self.sites))
        return occupants[:-1]


def _pick(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those columns of ``rows``, with zeros for a column of −1."""
    picked = rows.take(columns, axis=1)
    picked[:, columns < 0] = 0
    return picked
