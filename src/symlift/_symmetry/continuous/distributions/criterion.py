"""Symmetries of a distribution.

If exp(tA) preserves the distribution, then E[∇f(z)·Az] = 0 for every test function f. Such a flow
keeps the mean and covariance, so on whitened rows z it is a rotation about the mean, and the search
runs over antisymmetric A. Sums are kept for each block of rows; changing the signs of whole blocks
then gives draws of the sampling noise.
"""

from itertools import pairwise

import numpy as np
from scipy import stats

from symlift._core.progress import progress
from symlift._groups.lie.structure import flat, homogeneous, is_torus, moved_directions, orthonormal
from symlift._symmetry.continuous.distributions.families import (
    Products,
    Waves,
    aimed_frequencies,
    random_frequencies,
    wave_sums,
)
from symlift._symmetry.continuous.distributions.gaussianity import departure
from symlift._symmetry.continuous.distributions.rigidity import RIGID, Violation, rigidity
from symlift._symmetry.continuous.distributions.sphericity import round_parts
from symlift._symmetry.continuous.eigenproblem.spectrum import LEVEL, GeneratorTest, Spectrum

N_BLOCKS = 32  # whose random signs give draws of the noise
_PILOT_BLOCKS = 8  # a quarter of the rows shapes the test functions
_MOST_ROWS = 12_000  # in eight blocks, where test functions are shaped or reflections tested
_GAP = 3  # margins, by which the first rejected generator must fail
_APART = 20  # how many times worse the other generators are, for one to stand apart
_FINE = 2.5e-4  # a squared violation per row that counts as none


class DistributionCriterion:
    """``blocks`` gives each row's block, and ``independent`` holds one row of each group.
    ``offset`` is the whitened mean, which a linear symmetry must fix, or None where translations
    are allowed."""

    orthogonal = True

    def __init__(
        self,
        Z: np.ndarray,
        blocks: np.ndarray,
        independent: np.ndarray,
        offset: np.ndarray | None,
        rng: np.random.Generator,
        verbose: bool,
    ) -> None:
        self._Z, self._independent, self._offset = Z, independent, offset
        self._rng, self._verbose, rank = rng, verbose, Z.shape[1]
        self._planes = np.triu_indices(rank, 1)
        units = np.eye(rank)[self._planes[0], :, None] * np.eye(rank)[self._planes[1], None]
        self.candidates = homogeneous(units - units.mT, np.zeros(rank))

        rows = np.c_[Z, np.ones(len(Z))]
        self._parts = [rows[blocks == block] for block in range(N_BLOCKS)]
        self._sizes = np.array([len(part) for part in self._parts], float)
        self._moments = np.stack([part.T @ part for part in self._parts])

        pilot = rows[rng.permutation(np.flatnonzero(blocks < _PILOT_BLOCKS))[:_MOST_ROWS]]
        count = 150 + rank * rank // 2
        self._frequencies = (
            random_frequencies(rank, count, rng),
            aimed_frequencies(pilot[:, :-1], count, rng),
        )
        # The rows that shaped a family would overstate its residuals, so they do not count in it.
        self._families: list[tuple[Waves | Products, int]] = [
            (Waves(self._parts, self._frequencies[0]), 0),
            (Waves(self._parts, self._frequencies[1]), _PILOT_BLOCKS),
            (Products(self._parts, pilot), _PILOT_BLOCKS),
        ]

    def spectrum(self) -> Spectrum:
        """The families, pooled so that each brings the same amount of noise."""
        parts = [
            _weighted(*self._centre(self._rotation_residuals(family), first), 1.0)
            for family, first in progress(self._families, "Test functions", self._verbose)
        ]
        self._cuts = np.cumsum([0] + [len(total) for total, _ in parts])
        if self._offset is not None:
            # Few rows with much weight would fatten the null's tail, so the share falls with rank.
            means = self._centre(self._mean_residuals(self._offset), 0)
            parts.append(_weighted(*means, 1 / self._Z.shape[1]))
        self._total = np.vstack([total for total, _ in parts])
        self._noise = np.concatenate([noise for _, noise in parts], axis=1, dtype=np.float32)
        del parts
        metric = np.zeros((self._noise.shape[2],) * 2)
        for block in self._noise:
            metric += block.T @ block
        flips = int(np.clip(6000 // len(self.candidates), 40, 200))
        draws = (np.tensordot(signs, self._noise, 1) for signs in self._signs(flips))
        return Spectrum(self._total, draws, metric, _quantile)

    def doubt(self, spectrum: Spectrum, k: int) -> str | None:
        margin = spectrum.threshold(k) - 1
        if k < len(spectrum.values) and spectrum.values[k] - 1 < _GAP * margin:
            return "no gap parts the generators that pass the test from those that fail it"
        # Generators that stand far apart from the rest have passed a sharp test. Every further
        # test could still fail them by chance, so it must then do so decisively.
        apart = k < len(spectrum.values) and spectrum.values[k] > _APART * spectrum.threshold(k)
        if self._fail_together(spectrum, k, 2 if apart else 1):
            return "some generators pass the test one by one, but fail it together"
        generators = np.tensordot(spectrum.vectors[:, :k].T, self.candidates, 1)
        if self._is_blunt(margin, generators):
            return "with so few samples, a plain asymmetry could pass the test too"
        level = LEVEL**2 if apart else LEVEL
        if not all(round_parts(self._independent, generators[:, :-1, :-1], self._rng, level)):
            return "some rotations pass the test, but the directions of the rows are not uniform"
        return None

    def flaw(self) -> None:
        """No model stands between the test and the data."""

    def doubt_rejection(self, spectrum: Spectrum) -> str | None:
        best, threshold = spectrum.values[0], spectrum.threshold(1)
        if best <= threshold:
            return "no gap parts the generators that pass the test from those that fail it"
        if best - 1 < 2 * (threshold - 1) and spectrum.values[-1] > _APART * best:
            return "the best generator only just fails the test, which chance could explain"
        return None

    def overrules(self, spectrum: Spectrum) -> bool:
        threshold = spectrum.threshold(1)
        dual = np.linalg.inv(spectrum.vectors)
        violation = Violation(dual.T * spectrum.values @ dual, dual.T @ dual, threshold)
        if rigidity(self._independent, violation, self._rng) > RIGID:
            return True
        # The few rotations that survive may each turn a polygon, which only a fine test can tell.
        k = int(np.searchsorted(spectrum.values, 1 + _GAP * (threshold - 1)))
        generators = np.tensordot(spectrum.vectors[:, :k].T, self.candidates[:, :-1, :-1], 1)
        return is_torus(generators) and not any(
            round_parts(self._independent, generators, self._rng)
        )

    def _fail_together(self, spectrum: Spectrum, k: int, margins: int) -> bool:
        """Whether some family rejects the sum over the first k generators.

        The spectrum tests the worst generator on all families. That misses a slight asymmetry
        which is spread over many generators, or which only one family sees.
        """
        total, others = np.split(self._total @ spectrum.vectors, [k], axis=1)
        others = (others / np.sqrt(spectrum.values[k:])).astype(np.float32)
        noise = self._noise @ spectrum.vectors[:, :k].astype(np.float32)
        # The generators were fitted to all families, so each family's noise leaks into the others.
        noise -= others @ (others.T @ noise)
        for start, stop in pairwise(self._cuts):
            violation, threshold = self._judge(total[start:stop], noise[:, start:stop], 1e-12)
            if violation - 1 > margins * (threshold - 1):
                return True
        return False

    def _judge(self, total: np.ndarray, noise: np.ndarray, floor: float) -> tuple[float, float]:
        """The squared residual over its noise, and the most that chance explains."""
        products = (flat(noise) @ flat(noise).T).astype(float)
        level, signs = np.trace(products) + floor, self._signs(4000)
        draws = (signs @ products * signs).sum(1) / level
        return float((total**2).sum() / level), max(_quantile(draws), 1)

    def _is_blunt(self, margin: float, generators: np.ndarray) -> bool:
        """Whether a test that tolerates ``margin`` could miss a plain asymmetry.

        Every asymmetry of whitened rows is a departure from the Gaussian. The test must resolve a
        small part of the departure that there is, and a smaller part the coarser it is, or else
        resolve very little in absolute terms.
        """
        resolution = margin / len(self._independent)
        if resolution <= _FINE:
            return False
        moved = moved_directions(orthonormal(generators[:, :-1, :-1], -1), 0.2)
        parts = max(_GAP, 2 * resolution / _FINE)
        return departure(self._Z @ moved.T, self._rng) < parts * resolution

    def test(self, generator: np.ndarray) -> GeneratorTest:
        """The generator is exact, so whitening needs no correction, and the mean and covariance
        are tested too."""
        field = generator[:-1]
        flux = generator @ self._moments
        tests = [((flux + flux.mT).reshape(N_BLOCKS, -1), 0)] + [
            (np.stack([flat(family.flux(b)) @ field.ravel() for b in range(N_BLOCKS)]), first)
            for family, first in self._families
        ]
        outcomes = [
            self._judge(*self._centre(residuals[..., None], first), 1e-9 * len(self._Z))
            for residuals, first in tests
        ]
        violation, threshold = max(outcomes, key=lambda outcome: outcome[0] / outcome[1])
        status = "inconclusive" if self._is_blunt(outcomes[1][1] - 1, generator[None]) else "holds"
        return GeneratorTest("violated" if violation > threshold else status, violation, threshold)

    def mismatch(self, element: np.ndarray) -> float:
        """The change in the characteristic function, over its sampling variance."""
        waves = np.vstack(self._frequencies)
        waves = waves[np.linalg.norm(waves, axis=1) < 4]
        changes = []
        for part in self._parts[_PILOT_BLOCKS:]:
            rows = part[: _MOST_ROWS // _PILOT_BLOCKS]
            changes.append((wave_sums(rows @ element.T, waves) - wave_sums(rows, waves))[:, -1])
        variance = len(changes) * np.var(changes, axis=0, ddof=1).sum()
        return float((np.sum(changes, axis=0) ** 2).sum() / (variance + 1e-6))

    def _rotation_residuals(self, family: Waves | Products) -> np.ndarray:
        """Σ ∇f·Az for each block, test function and plane of rotation.

        Whitening has already zeroed the total for every quadratic f, which removes part of the
        noise. Subtracting from each f the quadratic with the same E[∇f] and symmetric part of
        E[∇f zᵀ] removes the same part from the blocks.
        """
        i, j = self._planes
        mean, residuals = np.zeros_like(family.flux(0)), []
        for block in range(N_BLOCKS):
            flux = family.flux(block)
            mean += flux / np.float32(len(self._Z))
            residuals.append(flux[:, i, j] - flux[:, j, i])
        mean[..., :-1] = (mean[..., :-1] + mean[..., :-1].mT) / 2
        for residual, moments in zip(residuals, self._moments.astype(np.float32), strict=True):
            flux = np.tensordot(mean, moments, 1)
            residual -= flux[:, i, j] - flux[:, j, i]
        return np.stack(residuals)

    def _mean_residuals(self, offset: np.ndarray) -> np.ndarray:
        """A·mean, with each block's first-order effect on the whitened mean."""
        second, first = self._moments[:, :-1, :-1], self._moments[:, -1, :-1]
        means = 1.5 * self._sizes[:, None] * offset + first - second @ offset / 2
        return np.einsum("pij,bj->bip", self.candidates[:, :-1, :-1], means)

    def _centre(self, residuals: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum over blocks from ``first`` on, and in place of ``residuals``, their noise."""
        sizes = self._sizes * (np.arange(N_BLOCKS) >= first)
        residuals[:first] = 0
        total = residuals.sum(0, dtype=float)
        for block, share in zip(residuals, sizes / sizes.sum(), strict=True):
            block -= share * total
            block /= np.sqrt(1 - share)
        return total, residuals

    def _signs(self, count: int) -> np.ndarray:
        return self._rng.choice(np.array([-1, 1], np.float32), (count, N_BLOCKS))


def _weighted(total: np.ndarray, noise: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Both scaled in place, so that the squares of the noise sum to ``share``."""
    weight = np.sqrt(share / (np.linalg.norm(flat(noise), axis=1).astype(float) ** 2 + 1e-9).sum())
    total *= weight
    noise *= weight
    return total, noise


def _quantile(draws: np.ndarray) -> float:
    """The upper ``LEVEL`` point of a gamma law with the draws' first three moments."""
    if not draws.std() > 0:
        return float(draws.max())
    skew = np.clip(stats.skew(draws), 0.6, 2.8)
    return float(stats.pearson3.isf(LEVEL, skew, draws.mean(), draws.std()))
