"""Symmetries of a distribution.

If exp(tA) preserves the distribution, then E[∇f(z)·Az] = 0 for every test function f. Such a flow
keeps the mean and covariance, so on whitened rows z it is a rotation about the mean, and the search
runs over antisymmetric A. Sums are kept for each block of rows; changing the signs of whole blocks
then gives draws of the sampling noise.
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from symlift._algebra.frame import homogeneous, move
from symlift._algebra.frequencies import aimed_frequencies, random_frequencies
from symlift._algebra.normality import departure
from symlift._algebra.spectrum import GeneratorTest, Spectrum
from symlift._algebra.structure import moved_directions, orthonormal
from symlift._progress import progress

N_BLOCKS = 32
LEVEL = 0.001
_AIMING_BLOCKS = 8
_GAP = 3
_FINE, _COARSE = 2.5e-4, 1e-2  # squared violation per row that the test tolerates
_MISMATCH_ROWS = 40_000


class DistributionProbe:
    """``blocks`` gives each row's block. ``offset`` is the whitened mean, which a linear symmetry
    must fix, or None where translations are allowed."""

    orthogonal = True

    def __init__(
        self,
        Z: np.ndarray,
        blocks: np.ndarray,
        n_independent: int,
        offset: np.ndarray | None,
        rng: np.random.Generator,
        verbose: bool,
    ) -> None:
        self._Z, self._blocks, self._n, self._offset = Z, blocks, n_independent, offset
        self._rng, rank = rng, Z.shape[1]
        self._planes = np.triu_indices(rank, 1)
        units = np.eye(rank)[self._planes[0], :, None] * np.eye(rank)[self._planes[1], None]
        self.candidates = homogeneous(units - units.mT, np.zeros(rank))

        count = 200 + rank * rank
        aimed = aimed_frequencies(Z[blocks < _AIMING_BLOCKS], count, rng)
        self._waves = np.vstack([random_frequencies(rank, count, rng), aimed])
        # The blocks that aimed a frequency would overstate its residual, so it leaves them out.
        counts = (np.arange(N_BLOCKS)[:, None] >= _AIMING_BLOCKS) | (np.arange(2 * count) < count)
        self._counts = np.tile(counts, 2)
        self._unit = np.tile(self._waves / np.linalg.norm(self._waves, axis=1)[:, None], (2, 1))

        rows = np.c_[Z, np.ones(len(Z))]
        parts = [rows[blocks == block] for block in range(N_BLOCKS)]
        self._sizes = np.array([len(part) for part in parts], float)
        self._moments = np.stack([part.T @ part for part in parts])
        self._sums = np.stack(
            [_wave_sums(part, self._waves) for part in progress(parts, "Moments", verbose)]
        )

    def spectrum(self) -> Spectrum:
        residuals = np.stack([self._rotation_residuals(block) for block in range(N_BLOCKS)])
        total, noise = self._centre(residuals, self._counts)
        if self._offset is not None:
            # Few rows with much weight would fatten the null's tail, so the share falls with rank.
            mean_total, mean_noise = self._centre(self._mean_residuals(self._offset), True)
            share = 0.3 / self._Z.shape[1]
            weight = np.sqrt(share) * np.linalg.norm(noise) / np.linalg.norm(mean_noise)
            total = np.vstack([total, weight * mean_total])
            noise = np.concatenate([noise, (weight * mean_noise).astype(np.float32)], axis=1)
        metric = sum((block.T @ block).astype(float) for block in noise)
        flips = int(np.clip(6000 // len(self.candidates), 40, 200))
        return Spectrum(total, self._flipped(noise, flips), metric, _quantile)

    def doubt(self, spectrum: Spectrum, k: int) -> str | None:
        margin = spectrum.threshold(k) - 1
        if k < len(spectrum.values) and spectrum.values[k] - 1 < _GAP * margin:
            return "no gap parts the generators that pass the test from those that fail it"
        if self._is_blunt(margin, np.tensordot(spectrum.vectors[:, :k].T, self.candidates, 1)):
            return "with so few samples, a plain asymmetry could pass the test too"
        return None

    def flaw(self) -> None:
        """A rejection needs no caveat."""

    def _is_blunt(self, margin: float, generators: np.ndarray) -> bool:
        """Whether a test that tolerates ``margin`` could miss a plain asymmetry.

        Every asymmetry of whitened rows is a departure from the Gaussian. The test must resolve a
        small part of the departure that there is, or else resolve very little in absolute terms.
        """
        resolution = margin / self._n
        if not _FINE < resolution < _COARSE:
            return resolution >= _COARSE
        moved = moved_directions(orthonormal(generators[:, :-1, :-1], -1), 0.2)
        return departure(self._Z @ moved.T, self._rng) < _GAP * resolution

    def test(self, generator: np.ndarray) -> GeneratorTest:
        """The generator is exact, so whitening needs no correction, and the mean and covariance
        are tested too."""
        field = generator[:-1]
        waves = np.einsum("fi,bfi->bf", self._unit, self._sums @ field.T)
        flux = homogeneous(field[:, :-1], field[:, -1]) @ self._moments
        upper = np.triu_indices(len(generator))
        moments = (flux + flux.mT)[:, upper[0], upper[1]]
        outcomes = []
        for residuals, counts in ((waves, self._counts), (moments, True)):
            total, noise = self._centre(residuals[..., None], counts)
            level = (noise**2).sum() + 1e-12 * (field**2).sum()
            draws = [(draw**2).sum() / level for draw in self._flipped(noise, 500)]
            outcomes.append((float((total**2).sum() / level), max(_quantile(np.array(draws)), 1)))
        violation, threshold = max(outcomes, key=lambda outcome: outcome[0] / outcome[1])
        status = "inconclusive" if self._is_blunt(outcomes[0][1] - 1, generator[None]) else "holds"
        return GeneratorTest("violated" if violation > threshold else status, violation, threshold)

    def mismatch(self, element: np.ndarray) -> float:
        """The change in the characteristic function, over its sampling variance."""
        waves = self._waves[np.linalg.norm(self._waves, axis=1) < 4]
        waves = waves[:: 1 + len(waves) // 300]
        changes = []
        for block in range(_AIMING_BLOCKS, N_BLOCKS):
            Z = self._Z[self._blocks == block][: _MISMATCH_ROWS // N_BLOCKS]
            before, after = (np.c_[rows, np.ones(len(Z))] for rows in (Z, move(element, Z)))
            changes.append((_wave_sums(after, waves) - _wave_sums(before, waves))[:, -1])
        variance = len(changes) * np.var(changes, axis=0, ddof=1).sum()
        return float((np.sum(changes, axis=0) ** 2).sum() / (variance + 1e-6))

    def _rotation_residuals(self, block: int) -> np.ndarray:
        """Σ ∇f·Az over a block, for each test function and plane of rotation.

        Whitening has already zeroed this sum for every quadratic f, which removes part of the
        noise. Subtracting from each f the quadratic with the same E[∇f] and symmetric part of
        E[∇f zᵀ] removes the same part from the blocks.
        """
        means = self._sums.sum(0) / self._sizes.sum()
        slope, level = means[:, :-1], means[:, -1:]
        second, first = self._moments[block, :-1, :-1], self._moments[block, -1, :-1]
        pulled = self._sums[block, :, :-1] - level * first - slope @ second / 2
        return self._wedge(self._unit, pulled) - self._wedge(slope, self._unit @ second / 2)

    def _mean_residuals(self, offset: np.ndarray) -> np.ndarray:
        """A·mean, with each block's first-order effect on the whitened mean."""
        second, first = self._moments[:, :-1, :-1], self._moments[:, -1, :-1]
        means = 1.5 * self._sizes[:, None] * offset + first - second @ offset / 2
        return np.einsum("pij,bj->bip", self.candidates[:, :-1, :-1], means)

    def _wedge(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        i, j = self._planes
        return (left[:, i] * right[:, j] - left[:, j] * right[:, i]).astype(np.float32)

    def _centre(
        self, residuals: np.ndarray, counts: np.ndarray | bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sum over the blocks that count, and in place of ``residuals``, each block's noise."""
        counted = np.broadcast_to(counts, residuals.shape[:2])[..., None]
        sizes = self._sizes[:, None, None] * counted
        residuals *= counted
        total = residuals.sum(0, dtype=float)
        for block, share in zip(residuals, sizes / sizes.sum(0), strict=True):
            block -= share * total
            block /= np.sqrt(1 - share)
        return total, residuals

    def _flipped(self, noise: np.ndarray, count: int) -> Iterator[np.ndarray]:
        for _ in range(count):
            signs = self._rng.choice([-1, 1], N_BLOCKS).astype(noise.dtype)
            yield np.tensordot(signs, noise, 1)


def _wave_sums(rows: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Σ cos(w·z) [z, 1] for each frequency, then the same with the sine."""
    sums = np.zeros((2, len(waves), rows.shape[1]))
    waves = waves.astype(np.float32)
    for start in range(0, len(rows), 256):
        part = rows[start : start + 256].astype(np.float32)
        phases = waves @ part[:, :-1].T
        sums += np.cos(phases) @ part, np.sin(phases) @ part
    return sums.reshape(-1, rows.shape[1])


def _quantile(draws: np.ndarray) -> float:
    """The upper ``LEVEL`` point of a gamma law with the draws' first three moments."""
    if not draws.std() > 0:
        return float(draws.max())
    skew = np.clip(stats.skew(draws), 0.6, 2.8)
    return float(stats.pearson3.isf(LEVEL, skew, draws.mean(), draws.std()))
