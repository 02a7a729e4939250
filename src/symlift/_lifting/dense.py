"""Proposing lifts for data in which every feature mixes many sites."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symlift._lattice import Lattice, Shape
from symlift._lifting import frames
from symlift._lifting.channels import correlation
from symlift._lifting.cloud import Cloud, departure_from_gaussian
from symlift._lifting.linalg import polar
from symlift._lifting.matching import match_waves
from symlift._lifting.placement import Placement, place
from symlift._lifting.refinement import TOLERANCE, Refined, refine
from symlift._lifting.topography import energy_map

_PLAUSIBLE = 0.5  # misfit of a placement above which its frame is not worth refining
_CLEAN = 1.15  # departure from shift invariance, over sampling noise, of a frame with no flaw
_HOPEFUL = 0.25  # misfit of a refined frame below which another start may mend it
_ATTEMPTS = 3


@dataclass(frozen=True)
class Proposal:
    """A frame in lattice order. ``trouble`` says why its refinement did not converge."""

    frame: np.ndarray
    placement: Placement
    mixing: str = "orthogonal"
    n_iter: int = 1
    trouble: str = ""

    @classmethod
    def in_order(cls, cloud: Cloud, frame: np.ndarray, lattice: Lattice) -> Self:
        return cls(frame, Placement.as_given(correlation(cloud.covariance(frame)), lattice))

    @property
    def lattice(self) -> Lattice:
        return self.placement.layout.lattice


@dataclass(frozen=True)
class DenseSolver:
    """Yields proposals, the most likely first, for as long as the caller asks for more."""

    cloud: Cloud
    shape: Shape | None
    mixings: tuple[str, ...]
    max_iter: int
    rng: np.random.Generator
    verbose: bool

    def proposals(self) -> Iterator[Proposal]:
        cloud = self.cloud
        if frames.is_two_valued(cloud):
            yield from self._two_valued()
        overlap = frames.floor_overlap(cloud)
        if abs(overlap) < 0.02:
            yield from self._floor()
        skewed = departure_from_gaussian(cloud.training[:50_000])[0] > 5
        for contrast in (True, False) if skewed else (False,):
            yield from self._sparse(contrast)
        if 0.02 <= abs(overlap) < 0.3 and skewed:
            yield from self._floor()

    def _two_valued(self) -> Iterator[Proposal]:
        found = self._ordered(frames.two_valued_frame(self.cloud, self.rng, self.verbose))
        if found is not None:
            stretch = np.linalg.svd(found.frame, compute_uv=False)
            if "orthogonal" in self.mixings and (
                np.ptp(np.log(stretch)) < 0.05 or self._only_rigid
            ):
                yield replace(found, frame=polar(found.frame))
            elif stretch[-1] > 1e-3 * stretch[0]:
                yield replace(found, mixing="linear")

    def _floor(self) -> Iterator[Proposal]:
        found = self._ordered(frames.floor_frame(self.cloud, self.rng, self.verbose))
        if found is None or found.placement.misfit > _PLAUSIBLE:
            return
        if "orthogonal" in self.mixings and self._screen(found, steps=0).excess < _CLEAN:
            yield found  # as shift invariant as the samples can show: refining would add noise
        yield from self._finish(found, found.frame)

    def _sparse(self, skewed: bool) -> Iterator[Proposal]:
        """Screen several starts on a few samples, and finish those that are clean, or the best."""
        tried: list[tuple[Refined, Proposal]] = []
        least = np.inf
        for _ in range(_ATTEMPTS):
            rough = frames.sparse_frame(self.cloud, skewed, self.rng, self.verbose)
            for start in self._starts(rough):
                refined = self._screen(start, steps=10)
                if refined.excess < _CLEAN and refined.misfit < _HOPEFUL:
                    yield from self._finish(start, refined.rotation)
                    return
                tried.append((refined, start))
            if not tried:
                return
            best, start = min(tried, key=lambda pair: pair[0].misfit)
            if not best.misfit < min(_HOPEFUL, 0.8 * least):
                break
            least = best.misfit
        if best.misfit < 2 * _HOPEFUL or best.excess < _CLEAN:
            yield from self._finish(start, best.rotation)

    def _starts(self, rough: np.ndarray) -> Iterator[Proposal]:
        found = self._ordered(rough)
        if found is not None and found.placement.misfit < _PLAUSIBLE:
            yield found
            if any(found.lattice.periodic):
                return
        else:
            found = None
        mapped = energy_map(
            self.cloud, rough, found.lattice.shape if found else self.shape, self.rng
        )
        if mapped is None:
            return
        lattice, positions = mapped
        guide = found.frame if found and lattice.ndim == 1 else None
        for first in (0,) if guide is None else (0, 1):
            matched = match_waves(rough, positions, lattice, guide, first)
            yield replace(found or Proposal.in_order(self.cloud, matched, lattice), frame=matched)

    def _screen(self, start: Proposal, steps: int) -> Refined:
        """A short refinement on a few samples."""
        return refine(
            self.cloud,
            start.frame,
            start.lattice,
            n_samples=max(30_000, 200 * self.cloud.size),
            max_iter=min(steps, self.max_iter),
            firm=True,
            verbose=self.verbose,
        )

    def _finish(self, start: Proposal, rotation: np.ndarray) -> Iterator[Proposal]:
        """Refine on all samples, with linear mixing only if orthogonal mixing leaves a misfit."""
        for mixing in self.mixings:
            linear = mixing == "linear"
            refined = refine(
                self.cloud,
                start.frame if linear else rotation,
                start.lattice,
                n_samples=len(self.cloud.training),
                max_iter=self.max_iter,
                linear=linear,
                verbose=self.verbose,
            )
            trouble = (
                f"After {refined.n_iter} steps (max_iter={self.max_iter}) the refinement was still "
                f"turning by {refined.last_turn:.3f} rad a step, against a tolerance of "
                f"{TOLERANCE}. Try a higher max_iter, more samples, or another random_state."
            ) * (refined.last_turn >= TOLERANCE)
            yield Proposal(refined.frame, start.placement, mixing, refined.n_iter, trouble)
            if refined.excess < _CLEAN:
                return

    def _ordered(self, frame: np.ndarray) -> Proposal | None:
        """Put a frame's rows in lattice order, if they fill a lattice."""
        correlations = correlation(self.cloud.covariance(frame))
        placement = place(correlations, self.shape, len(self.cloud.training) ** -0.5, self.rng)
        if placement.layout.lattice.n_sites != len(frame):
            return None
        ordered = (frame * placement.signs[:, None])[placement.layout.occupants]
        return Proposal(ordered, placement)

    @property
    def _only_rigid(self) -> bool:
        return "linear" not in self.mixings
