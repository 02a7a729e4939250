"""From a kernel on a few centres to the full Gaussian process, by conjugate gradients.

A molecule of twenty atoms needs far more terms than normal equations can hold. So the energy gets
a second part, a Gaussian process on every surrounding of the training frames, whose matrix K is
only ever multiplied with vectors. With P⁻¹ for "what the ridge fit leaves, over the ridge", its
coefficients α minimise αᵀKα + (y − Kα)ᵀ P⁻¹ (y − Kα). The ridge fit thus serves as a Nyström
preconditioner, as in Cutajar, Osborne, Cunningham and Filippone, "Preconditioning kernel matrices".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from symlift._core.progress import progress
from symlift._equivariant.potential.frames import Frames
from symlift._equivariant.potential.model import EnergyModel, Expansion
from symlift._equivariant.potential.ridge import Posterior, RidgeFit

_MOST_SLOPES, _MOST_PAIRS = 2.3e8, 2.5e8
"""These bound the memory, at under 2 GB, and the time of an iteration, at some seconds."""

_AXES = 96, 160
"""The fewest and the most principal axes of a descriptor to keep. The range is worth about 5%."""

_LEG = 5
"""The iterations between two looks at the held-out frames."""


def affordable_axes(frames: Frames) -> int:
    """How many axes a descriptor may have if all these frames are to be refined on."""
    n, size, dim = frames.positions.shape
    # An iteration's time grows with the axes, which matters only once there are many surroundings.
    return int(np.clip(min(_MOST_SLOPES / (n * size**2 * dim), 112 + 1.2e5 / (n * size)), *_AXES))


def most_frames(model: EnergyModel) -> int:
    """How many frames ``refine`` can take."""
    counts, dim = np.bincount(model.particles.species), model.vectors.shape[1]
    slopes = counts.sum() * dim * counts @ [kernel.metric.shape[1] for kernel in model.kernels]
    return int(min(_MOST_SLOPES / slopes, (_MOST_PAIRS / (counts @ counts)) ** 0.5))


def refine(
    fit: RidgeFit, training: Frames, held_out: Frames, max_iter: int, verbose: bool
) -> tuple[EnergyModel, EnergyModel, int]:
    """Iterate while the held-out error falls, and then go on with those frames included.

    Returns the model before and after that, and the number of iterations.
    """
    frames = training + held_out
    system = _System.of(fit.trained.model, frames, len(training), fit.trained, fit.ridge)
    best, lowest, n_iter = (fit.trained.model, np.zeros(0)), fit.errors.sum(), 0
    # A leg must gain a few per cent, unless the held-out frames are too few to show so little.
    ratio = 0.97 + 1 / len(held_out)
    steps = progress(range(1, max_iter + 1), "Refining the energy", verbose)
    for step, state in zip(steps, system.iterates(np.zeros(0)), strict=False):
        if step % _LEG and step < max_iter:
            continue
        model = system.model(*state)
        error = held_out.errors(model).sum()
        if error < lowest * (max(ratio, 1) if n_iter else 1):
            best, n_iter = (model, state[0]), step
        if error > ratio * lowest:
            break
        lowest = min(lowest, error)
    if not n_iter:
        return fit.trained.model, fit.final.model, 0
    system = replace(system, size=len(frames), posterior=fit.final)
    *_, state = islice(system.iterates(best[1]), max(n_iter // 2, _LEG))
    return best[0], system.model(*state), n_iter


@dataclass(frozen=True)
class _System:
    """The first ``size`` of some frames, as matrices that act on rows like ``Frames.target``.

    Attributes
    ----------
    pairs : the values and the gradients of the pair terms
    points, slopes : for each species
        The embedded descriptors ``(n, n_members, k)``, and their gradients in the coordinates
        ``(n, n_members, n_coordinates, k)``.
    """

    frames: Frames
    size: int
    posterior: Posterior
    ridge: float
    pairs: tuple[np.ndarray, np.ndarray]
    points: list[np.ndarray]
    slopes: list[np.ndarray]

    @classmethod
    def of(
        cls, model: EnergyModel, frames: Frames, size: int, posterior: Posterior, ridge: float
    ) -> "_System":
        n, counts, positions = len(frames), np.bincount(model.particles.species), frames.positions
        shapes = [(c, k.metric.shape[1]) for c, k in zip(counts, model.kernels, strict=True)]
        points = [np.empty((n, c, k)) for c, k in shapes]
        slopes = [np.empty((n, c, positions[0].size, k)) for c, k in shapes]
        pairs = []
        for rows in model.batches(n):
            pairs.append(model.pair_terms(positions[rows]))
            for kind, (described, members, x, kernel) in enumerate(
                model.by_species(positions[rows])
            ):
                points[kind][rows] = x
                slopes[kind][rows] = described.gradients(members, kernel.metric)
        values, gradients = map(np.concatenate, zip(*pairs, strict=True))
        return cls(frames, size, posterior, ridge, (values, gradients), points, slopes)

    def iterates(self, start: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """α and Kα after each step, from coefficients ``start`` for the first frames.

        The inner product is that of K, so a step takes one product with K, and each lowers the
        loss.
        """
        target = self.frames[: self.size].target()
        alpha, fitted = np.zeros((2, *target.shape))
        if len(start):
            alpha[: len(start)] = start
            fitted = self._kernel_times(alpha)
        residual = self._left_over(target - fitted) - alpha
        direction, image, last = np.zeros(target.shape), np.zeros(target.shape), np.inf
        while True:
            moved = self._kernel_times(residual)
            size = np.vdot(residual, moved)
            if size > 0:  # zero once converged to rounding error
                direction, image = residual + size / last * direction, moved + size / last * image
                change, last = direction + self._left_over(image), size
                step = size / np.vdot(image, change)
                alpha, fitted = alpha + step * direction, fitted + step * image
                residual = residual - step * change
            yield alpha, fitted

    def model(self, alpha: np.ndarray, fitted: np.ndarray) -> EnergyModel:
        """The model with this detail, and with the weights that suit it."""
        model = self.posterior.adopted(self._ridge_fit(self.frames[: self.size].target() - fitted))
        details = zip(model.kernels, self._expansions(alpha), strict=True)
        return replace(model, kernels=tuple(replace(k, detail=detail) for k, detail in details))

    def _kernel_times(self, rows: np.ndarray) -> np.ndarray:
        expansions = zip(self._expansions(rows), self.points, strict=True)
        return self._observed([expansion(x[: self.size]) for expansion, x in expansions])

    def _left_over(self, rows: np.ndarray) -> np.ndarray:
        """P⁻¹ times the rows."""
        model = self.posterior.adopted(self._ridge_fit(rows))
        used, parts = self.pairs[0].shape[1], []
        energy, gradient = (part[: self.size] @ model.weights[:used] for part in self.pairs)
        for kernel, x in zip(model.kernels, self.points, strict=True):
            weights = model.weights[used:][: len(kernel.centres)]
            similarity, pull = kernel.combined(x[: self.size], weights)
            parts.append((similarity @ weights, pull))
            used += len(weights)
        fitted = self.frames[: self.size].observed(energy + model.offset, -gradient)
        return (rows - fitted - self._observed(parts)) / self.ridge

    def _ridge_fit(self, rows: np.ndarray) -> np.ndarray:
        """The unknowns of the ridge fit, were the rows its target."""
        of_energy, of_gradient = self._apart(rows)
        values, gradients = (part[: self.size] for part in self.pairs)
        overlaps = [of_energy @ values + np.tensordot(of_gradient, gradients)]
        for expansion, kernel in zip(
            self._expansions(rows), self.posterior.model.kernels, strict=True
        ):
            overlaps.append(expansion(kernel.centres)[0])
        centred = np.concatenate(overlaps) - of_energy.sum() * self.posterior.reference
        return self.posterior.solved(np.append(centred, of_energy.sum()))

    def _apart(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors that the rows put on each frame's energy, and on its gradient."""
        frames, n_coordinates = self.frames, self.frames.positions[0].size
        of_energy = rows[:, 0] * frames.energy_weight * (frames.energy is not None)
        if frames.forces is None:
            return of_energy, np.zeros((len(rows), n_coordinates))
        return of_energy, -rows[:, -n_coordinates:]

    def _expansions(self, rows: np.ndarray) -> Iterator[Expansion]:
        """For each species, the energy of a particle when α is ``rows``."""
        of_energy, of_gradient = self._apart(rows)
        for x, slopes in zip(self.points, self.slopes, strict=True):
            tilts = of_gradient[:, None, None] @ slopes[: self.size]
            points, tilts = (part.reshape(-1, x.shape[-1]) for part in (x[: self.size], tilts))
            yield Expansion(points, np.repeat(of_energy, x.shape[1]), tilts)

    def _observed(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Rows, from each species' particle energies and their gradients in the embedding."""
        energy = np.sum([values.sum(1) for values, _ in parts], 0)
        gradients = [
            (slopes[: self.size] @ pull[..., None]).sum(1)
            for (_, pull), slopes in zip(parts, self.slopes, strict=True)
        ]
        return self.frames[: self.size].observed(energy, -np.sum(gradients, 0))
