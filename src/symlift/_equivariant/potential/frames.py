"""Configurations with what was observed of them, in reduced units."""

from dataclasses import dataclass

import numpy as np

from symlift._equivariant.potential.model import EnergyModel


@dataclass(frozen=True)
class Frames:
    """Configurations with their energies, forces or both, in units that weigh the two alike."""

    positions: np.ndarray
    energy: np.ndarray | None
    forces: np.ndarray | None
    energy_weight: float

    @classmethod
    def reduced(
        cls,
        positions: np.ndarray,
        energy: np.ndarray | None,
        forces: np.ndarray | None,
        length: float,
    ) -> tuple["Frames", float, float]:
        """Frames in units of ``length`` and a typical force; their unit of energy; its zero."""
        mean, spread = (0.0, 0.0) if energy is None else (float(energy.mean()), float(energy.std()))
        work = 0.0 if forces is None else float(np.sqrt(np.mean(forces**2))) * length
        scale = work or spread or 1.0
        energy = None if energy is None else (energy - mean) / scale
        forces = None if forces is None else forces * length / scale
        return cls(positions / length, energy, forces, 1 / max(spread / scale, 0.01)), scale, mean

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | np.ndarray) -> "Frames":
        energy, forces = (None if y is None else y[rows] for y in (self.energy, self.forces))
        return Frames(self.positions[rows], energy, forces, self.energy_weight)

    def minus(self, model: EnergyModel) -> "Frames":
        """What ``model`` leaves unexplained."""
        pairs = zip((self.energy, self.forces), model.evaluate(self.positions)[:2], strict=True)
        energy, forces = (None if y is None else y - predicted for y, predicted in pairs)
        return Frames(self.positions, energy, forces, self.energy_weight)

    def target(self) -> np.ndarray:
        """The observations of each frame in one row."""
        return self.observed(self.energy, self.forces)

    def observed(self, energy: np.ndarray | None, forces: np.ndarray | None) -> np.ndarray:
        """Energies ``(n, ...)`` and forces side by side, as far as these frames have them."""
        parts = []
        if self.energy is not None and energy is not None:
            parts.append(self.energy_weight * energy[:, None])
        if self.forces is not None and forces is not None:
            parts.append(forces.reshape(len(self), self.positions[0].size, *forces.shape[3:]))
        return np.concatenate(parts, 1)

    def errors(self, model: EnergyModel) -> np.ndarray:
        """The squared error of each frame."""
        return (self.minus(model).target() ** 2).sum(1)

    def split(self, rng: np.random.Generator) -> tuple["Frames", "Frames"]:
        """Shuffled training frames, and 15% that are held out.

        Whole stretches are held out, because neighbouring frames of a simulation are much alike. A
        repeated frame goes with its first occurrence.
        """
        first, codes = np.unique(self.positions, True, True, axis=0)[1:]
        place = np.argsort(np.argsort(first))[codes.ravel()]
        stretches = rng.permutation(20)[place * 20 // len(first)]
        order, n_held = np.lexsort([place, stretches]), max(2, round(0.15 * len(self)))
        return self[rng.permutation(order[n_held:])], self[order[:n_held]]

    def __add__(self, other: "Frames") -> "Frames":
        energy, forces = (
            None if a is None or b is None else np.concatenate([a, b])
            for a, b in ((self.energy, other.energy), (self.forces, other.forces))
        )
        return Frames(np.r_[self.positions, other.positions], energy, forces, self.energy_weight)
