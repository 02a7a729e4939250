"""Proposing lifts for data in which every feature mixes many sites."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Self

import numpy as np

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.moments.channels import correlation
from symlift._lifting.moments.whitening import Cloud, departure_from_gaussian
from symlift._lifting.placement.lattices import LatticeFit, place
from symlift._lifting.unmixing.refinement import Refined, refine
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.nonnegative import (
    floor_frame,
    floor_loss,
    floor_overlap,
    settle_on_floor,
)
from symlift._lifting.unmixing.starts.reflections import undo_reflections
from symlift._lifting.unmixing.starts.sparse import sharpest_sign, sparse_frame
from symlift._lifting.unmixing.starts.topography import (
    guess_frames,
    has_neighbourhoods,
    line_positions,
    loudness,
)
from symlift._lifting.unmixing.starts.two_valued import is_two_valued, two_valued_frame
from symlift._lifting.unmixing.starts.variation import least_variation

_PLAUSIBLE = 0.5  # misfit of a placement above which its frame is not worth refining
_CLEAN = 1.15  # departure from shift invariance, over sampling noise, of a frame with no flaw
_HOPEFUL = 0.25  # misfit of a refined frame below which another start may mend it
_ATTEMPTS = 3
_MOST_MENDS = 12
_MOST_EDGES = 400  # sites up to which a search by total variation takes minutes at most
_TOLERANCE = 0.01  # turn of a row, in radians a step, at which a refinement has converged


@dataclass(frozen=True)
class Proposal:
    """A frame in lattice order. ``trouble`` says why its refinement did not converge.

    A ``pinned`` frame is fixed by the signal's values alone, and owes nothing to shift invariance.
    """

    frame: np.ndarray
    placement: LatticeFit
    mixing: str = "orthogonal"
    n_iter: int = 1
    trouble: str = ""
    pinned: bool = False

    @classmethod
    def in_order(cls, cloud: Cloud, frame: np.ndarray, lattice: Lattice) -> Self:
        return cls(frame, LatticeFit.as_given(correlation(cloud.covariance(frame)), lattice))

    @property
    def lattice(self) -> Lattice:
        return self.placement.seating.lattice


@dataclass(frozen=True)
class _Trial:
    """A start, and where a short refinement on a few samples took it."""

    start: Proposal
    refined: Refined

    @property
    def clean(self) -> bool:
        return self.refined.excess < _CLEAN and self.refined.misfit < _HOPEFUL

    @property
    def cost(self) -> float:
        """The misfit, with a price on the freedom of a linear mixing."""
        return self.refined.misfit * (2 if self.start.mixing == "linear" else 1)


@dataclass
class DenseSolver:
    """Yields proposals, the most likely first, until it is ``settled``.

    It is so once a proposal leaves nothing but sampling noise, unless the caller resets that.
    """

    cloud: Cloud
    shape: Shape | None
    mixings: tuple[str, ...]
    max_iter: int
    rng: np.random.Generator
    verbose: bool
    settled: bool = False

    def proposals(self) -> Iterator[Proposal]:
        overlap = abs(floor_overlap(self.cloud))
        skewed = departure_from_gaussian(self.cloud.training[:50_000])[0] > 5
        routes = [
            (is_two_valued(self.cloud), self._two_valued()),
            (overlap < 0.02, self._floor()),
            (skewed, self._sparse(skewed=True)),
            (True, self._sparse(skewed=False)),
            (skewed and 0.02 <= overlap < 0.3, self._floor()),
            (16 <= self.cloud.size <= _MOST_EDGES, self._edges()),
        ]
        for suits, route in routes:
            if suits and not self.settled:
                yield from route

    def mend(self, proposal: Proposal) -> Proposal:
        """Refine a proposal from elsewhere, under its own kind of mixing."""
        rotation = polar(self.cloud.on_whitened(proposal.frame))
        return self._finish(self._screen(replace(proposal, frame=rotation), proposal.mixing))

    def _two_valued(self) -> Iterator[Proposal]:
        frame, pure = two_valued_frame(self.cloud, self.rng, self.verbose)
        found = self._ordered(frame)
        if found is None:
            return
        stretch = np.linalg.svd(found.frame, compute_uv=False)
        rigid = np.ptp(np.log(stretch)) < 0.05
        if "orthogonal" in self.mixings and (rigid or self._only_rigid):
            self.settled = pure and bool(rigid)
            yield replace(found, frame=polar(found.frame), pinned=self.settled)
        elif stretch[-1] > 1e-3 * stretch[0]:
            self.settled = pure
            yield replace(found, mixing="linear", pinned=pure)

    def _floor(self) -> Iterator[Proposal]:
        found = self._ordered(floor_frame(self.cloud, self.rng, self.verbose))
        if found is None or found.placement.misfit > _PLAUSIBLE:
            return
        found = self._unreflected(found)
        if "orthogonal" in self.mixings:
            yield found  # an exact floor fixes the frame, and refining would add noise
        yield from self._improve([found], [])

    def _unreflected(self, found: Proposal) -> Proposal:
        """Undo a floor frame's reflections and let it settle, for as long as its loss falls."""
        best, least, idle = found, floor_loss(self.cloud, found.frame), 0
        for _ in range(_MOST_MENDS):
            mirrored = undo_reflections(self.cloud, found.frame, found.lattice)
            moved = float(np.linalg.norm(mirrored - found.frame))
            if idle >= (3 if moved else 1):
                break
            frame = settle_on_floor(self.cloud, mirrored, moved, self.rng, self.verbose)
            found = self._ordered(frame) or best
            loss = floor_loss(self.cloud, found.frame)
            idle = 0 if loss < 0.7 * least else idle + 1
            if loss < least:
                best, least = found, loss
        return best

    def _sparse(self, skewed: bool) -> Iterator[Proposal]:
        """Try fresh starts for as long as they get closer, and finish the best if none is clean."""
        tried: list[_Trial] = []
        least = np.inf
        for _ in range(_ATTEMPTS):
            rough = sparse_frame(self.cloud, skewed, self.rng, self.verbose)
            yield from self._improve(self._starts(rough), tried)
            best = min(tried, key=lambda trial: trial.cost, default=None)
            if best is None or self.settled:
                return
            if not best.cost < min(_HOPEFUL, 0.8 * least):
                break
            least = best.cost
        if best and (best.refined.misfit < 2 * _HOPEFUL or best.refined.excess < _CLEAN):
            yield self._finish(best)
            loosest = min(tried, key=lambda trial: trial.refined.misfit)
            if not self.settled and loosest.refined.misfit < 0.75 * best.refined.misfit:
                yield self._finish(loosest)

    def _edges(self) -> Iterator[Proposal]:
        """Search by total variation, on the given lattice or on the squarest grids that fit."""
        d = self.cloud.size
        grids = [(k, d // k) for k in range(math.isqrt(d), 3, -1) if d % k == 0]
        shapes = [self.shape] if self.shape else grids[:2]
        for shape in islice(cycle(shapes), _ATTEMPTS):
            if self.settled:
                return
            rough = sparse_frame(self.cloud, False, self.rng, self.verbose)
            together = loudness(self.cloud, rough)
            if not has_neighbourhoods(together):
                return
            lattice = Lattice.open(shape)
            guesses = guess_frames(rough, together, lattice, self.rng)
            frame = least_variation(self.cloud, guesses, lattice, self.rng, self.verbose)
            yield from self._improve([Proposal.in_order(self.cloud, frame, lattice)], [])

    def _improve(self, starts: Iterable[Proposal], tried: list[_Trial]) -> Iterator[Proposal]:
        """Screen starts on a few samples, adding them to ``tried``, and finish a clean one."""
        for trial in self._trials(starts):
            tried.append(trial)
            if trial.clean:
                yield self._finish(trial)
                if self.settled:
                    return

    def _trials(self, starts: Iterable[Proposal]) -> Iterator[_Trial]:
        """Each start under the simplest mixing, and then the most promising under a linear one."""
        trials = []
        for start in starts:
            trials.append(self._screen(start, self.mixings[0]))
            yield trials[-1]
        if len(self.mixings) > 1 and trials:
            best = min(trials, key=lambda trial: trial.cost)
            if best.refined.misfit < 2 * _HOPEFUL:
                loose = self._screen(replace(best.start, frame=best.refined.rotation), "linear")
                if loose.clean:
                    yield self._screen(
                        replace(loose.start, frame=loose.refined.rotation), "orthogonal"
                    )
                yield loose

    def _starts(self, rough: np.ndarray) -> Iterator[Proposal]:
        found = self._ordered(rough)
        if found is not None and found.placement.misfit < _PLAUSIBLE:
            yield found
            if any(found.lattice.periodic):
                return
        else:
            found = None
        shape = found.lattice.shape if found else self.shape
        if shape is None or len(shape) > 1 or self.cloud.size < 8:
            return
        lattice, positions = Lattice.open(shape), line_positions(loudness(self.cloud, rough))
        guide = found.frame if found else None
        for first in (0,) if guide is None else (0, 1):
            matched = match_waves(rough, positions, lattice, guide, first)
            yield replace(found or Proposal.in_order(self.cloud, matched, lattice), frame=matched)

    def _screen(self, start: Proposal, mixing: str) -> _Trial:
        start = replace(start, mixing=mixing)
        few = max(30_000, 200 * self.cloud.size)
        return _Trial(start, self._refine(start, start.frame, few, 10, _TOLERANCE, firm=True))

    def _finish(self, trial: _Trial) -> Proposal:
        """Let the slow turns settle under a firm covariance, then weigh all samples evenly."""
        start, refined, everything = trial.start, trial.refined, len(self.cloud.training)
        n_iter = refined.n_iter
        stages = [
            (max(100_000, everything // 4), _TOLERANCE / 4, True),
            (everything, _TOLERANCE, False),
        ]
        for n_samples, tolerance, firm in stages[start.mixing == "linear" :]:
            refined = self._refine(
                start, refined.rotation, n_samples, self.max_iter, tolerance, firm
            )
            n_iter += refined.n_iter
        self.settled = refined.excess < _CLEAN and refined.misfit < _HOPEFUL
        trouble = (
            f"After {refined.n_iter} steps (max_iter={self.max_iter}) the refinement was still "
            f"turning by {refined.last_turn:.3f} rad a step, against a tolerance of "
            f"{_TOLERANCE}. Try a higher max_iter, more samples, or another random_state."
        ) * (refined.last_turn >= _TOLERANCE)
        return replace(start, frame=refined.frame, n_iter=n_iter, trouble=trouble)

    def _refine(
        self,
        start: Proposal,
        rotation: np.ndarray,
        n_samples: int,
        steps: int,
        tolerance: float,
        firm: bool,
    ) -> Refined:
        return refine(
            self.cloud,
            sharpest_sign(self.cloud, rotation),
            start.lattice,
            n_samples=n_samples,
            max_iter=min(steps, self.max_iter),
            tolerance=tolerance,
            linear=start.mixing == "linear",
            firm=firm,
            verbose=self.verbose,
        )

    def _ordered(self, frame: np.ndarray) -> Proposal | None:
        """Put a frame's rows in lattice order, if they fill a lattice."""
        correlations = correlation(self.cloud.covariance(frame))
        placement = place(correlations, self.shape, len(self.cloud.training) ** -0.5, self.rng)
        if placement.seating.lattice.n_sites != len(frame):
            return None
        ordered = (frame * placement.signs[:, None])[placement.seating.occupants]
        return Proposal(ordered, placement)

    @property
    def _only_rigid(self) -> bool:
        return "linear" not in self.mixings
