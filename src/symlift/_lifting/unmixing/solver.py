"""Proposing lifts for data in which every feature mixes many sites.

A signal can give its sites away by its values, by its independent components, or by its edges.
Each of these is a route, and a route costs nothing until the caller asks for its proposals.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from scipy.stats import ortho_group

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing import trials
from symlift._lifting.unmixing.mending import finish, mended
from symlift._lifting.unmixing.starts import entropy, topography
from symlift._lifting.unmixing.starts.bounded import Bounded
from symlift._lifting.unmixing.starts.filters import deconvolutions
from symlift._lifting.unmixing.starts.independent import independent_rotation
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.ordering import (
    Ordered,
    as_given,
    order_filters,
    order_sites,
    with_polarity,
)
from symlift._lifting.unmixing.starts.reflections import undo_reflections
from symlift._lifting.unmixing.starts.variation import least_variation
from symlift._lifting.unmixing.trials import HOPEFUL, Problem, Proposal, Trial
from symlift._lifting.whitening.samples import is_skewed

_PLAUSIBLE = 0.5  # misfit of an order above which its rows are not worth refining
_PINNED = 3  # sharpness above which the values alone fix the sites
_NEARLY_INSIDE = 0.01  # loss below which only a few rows are wrong, and a fresh start may help
_ALWAYS_SHARPENED = 256  # sites up to which even a pinned rotation is checked for a distortion
_ATTEMPTS = 3
_MOST_UNREFLECTIONS = 12
_MOST_EDGES = 400  # sites up to which a search by total variation takes minutes at most


def proposals(problem: Problem) -> Iterator[Proposal]:
    """Lifts to judge, the most likely first. The caller stops asking once it is content."""
    skewed = is_skewed(problem.whitened)
    overlap = abs(Bounded.of(problem.whitened, True).overlap()) if skewed else 0
    if overlap < 0.02:
        yield from _by_values(problem, skewed)
    yield from _by_components(problem, skewed)
    if 0.02 <= overlap < 0.3:
        yield from _by_values(problem, skewed)
    if 16 <= problem.whitened.size <= _MOST_EDGES:
        yield from _by_edges(problem)


def _by_values(problem: Problem, skewed: bool) -> Iterator[Proposal]:
    """Turn the samples into their bounds, and see whether that pins the sites."""
    whitened, rng = problem.whitened, problem.rng
    bounded = Bounded.of(whitened, skewed)
    for _ in range(_ATTEMPTS):
        start = ortho_group.rvs(whitened.size, random_state=rng)
        rotation = bounded.descend(start, 350, 0.03, rng, problem.verbose)
        found = order_sites(whitened, rotation, problem.shape, rng)
        if found is None or found.misfit > _PLAUSIBLE:
            return
        found = _unreflected(problem, bounded, found)
        if pinned := _pinned(problem, bounded.samples, found):
            yield pinned
        yield from _finished_if_clean(problem, trials.screened(_simplest(problem), [found]), [])
        if skewed or bounded.loss(found.rows) > _NEARLY_INSIDE:
            return


def _pinned(problem: Problem, x: np.ndarray, found: Ordered) -> Proposal | None:
    """The rotation if the values mark its sites, or a matrix close by whose sites they mark."""
    whitened, mixing = problem.whitened, problem.mixings[0]
    sharpness = entropy.sharpness(x, found.rows)
    if sharpness < _PINNED or whitened.size <= _ALWAYS_SHARPENED:
        sharp = entropy.sharpen(x, found.rows)
        free, rigid = entropy.sharpness(x, sharp), entropy.sharpness(x, polar(sharp))
        near = np.min(whitened.likeness(sharp, found.rows)) > 0.5
        price = 1 if mixing == "linear" else 2
        if near and "linear" in problem.mixings and free > max(price * rigid, sharpness):
            found, sharpness, mixing = replace(found, rows=sharp), free, "linear"
        elif near and rigid > sharpness:
            found, sharpness = replace(found, rows=polar(sharp)), rigid
    if sharpness < _PINNED:
        return None
    found = order_sites(whitened, found.rows, problem.shape, problem.rng) or found
    rows = with_polarity(whitened, found.rows, found.lattice)
    return Proposal(replace(found, rows=rows), mixing, pinned=True)


def _unreflected(problem: Problem, bounded: Bounded, found: Ordered) -> Ordered:
    """Undo local reflections and descend again, for as long as the loss falls."""
    whitened, best, least, idle = problem.whitened, found, bounded.loss(found.rows), 0
    for _ in range(_MOST_UNREFLECTIONS):
        mirrored = undo_reflections(whitened, found.rows, found.lattice)
        moved = float(np.linalg.norm(mirrored - found.rows))
        if idle >= (3 if moved else 1):
            break
        # A step has a fixed length, so a long one would shake the last few flaws back into place.
        rate = min(0.02, 0.03 * max(moved, 2) / whitened.size**0.5)
        rotation = bounded.descend(mirrored, 100, rate, problem.rng, problem.verbose)
        found = order_sites(whitened, rotation, problem.shape, problem.rng) or best
        loss = bounded.loss(found.rows)
        idle = 0 if loss < 0.7 * least else idle + 1
        if loss < least:
            best, least = found, loss
    return best


def _by_components(problem: Problem, skewed: bool) -> Iterator[Proposal]:
    """Try each kind of independent components, and mend the best result if none is clean."""
    least = 2 * HOPEFUL
    for skew in (True, False) if skewed else (False,):
        tried: list[Trial] = []
        starts = _starts(problem, skew)
        yield from _finished_if_clean(problem, trials.screened(problem, starts), tried)
        best = min(tried, key=_price, default=None)
        if best is None or _price(best) > 0.9 * least or best.clean:
            continue
        line = [best]
        yield from _mended(problem, line)
        least = _price(line[-1])


def _mended(problem: Problem, line: list[Trial]) -> Iterator[Proposal]:
    """Extend a line of ever better trials, and propose the clean ones or else the last."""
    yield from _finished_if_clean(problem, mended(problem, line[-1]), line)
    if not line[-1].clean:
        yield finish(problem, line[-1])


def _simplest(problem: Problem) -> Problem:
    """Under a linear mixing any filter would pass, before a rotation had had its chance."""
    return replace(problem, mixings=problem.mixings[:1])


def _price(trial: Trial) -> float:
    """The misfit, with only a little for a linear mixing: no mending removes a distortion."""
    return trial.refined.misfit * (1.3 if trial.mixing == "linear" else 1)


def _starts(problem: Problem, skew: bool) -> Iterator[Ordered]:
    """Every way to read independent components as sites."""
    whitened, rng = problem.whitened, problem.rng
    for even in (True, False):
        rough = independent_rotation(whitened, rng, skew=skew, even=even, verbose=problem.verbose)
        found = order_filters(whitened, rough, problem.shape, rng)
        found = found if found and found.misfit < _PLAUSIBLE else None
        if found:
            yield found
        shape = found.lattice.shape if found else problem.shape
        if shape and len(shape) == 1 and whitened.size >= 8:
            yield from _on_a_line(problem, rough, found, even)
        if found and (found.misfit < 0.05 or found.lattice.ndim > 1):
            return


def _on_a_line(
    problem: Problem, rough: np.ndarray, found: Ordered | None, even: bool
) -> Iterator[Ordered]:
    """Take ordered filters as innovations, and any filters as a guide to position."""
    whitened = problem.whitened
    line, guide = Lattice.open((whitened.size,)), found.rows if found else None
    rotations = list(deconvolutions(whitened, found.rows)) if found else []
    if found and not any(found.lattice.periodic):
        rotations += [match_waves(found.rows, line.coordinates, line, guide, k) for k in (0, 1)]
    if even and not (found and found.misfit < 0.05):
        positions = topography.line_positions(topography.energy_correlation(whitened, rough))
        firsts = (0, 1) if found else (0,)
        rotations += [match_waves(rough, positions, line, guide, k) for k in firsts]
    return (Ordered(rotation, line, 0) for rotation in rotations)


def _by_edges(problem: Problem) -> Iterator[Proposal]:
    """Search by total variation, on the given lattice or on the squarest grids that fit."""
    whitened, rng, d = problem.whitened, problem.rng, problem.whitened.size
    grids = [(k, d // k) for k in range(math.isqrt(d), 3, -1) if d % k == 0]
    for shape in islice(cycle([problem.shape] if problem.shape else grids[:2]), _ATTEMPTS):
        rough = independent_rotation(whitened, rng, skew=False, even=True, verbose=problem.verbose)
        together = topography.energy_correlation(whitened, rough)
        # On a small grid all filters overlap, so a grid that the user named is searched anyway.
        if not (topography.has_neighbourhoods(together) or len(problem.shape or ()) > 1):
            return
        lattice = Lattice.open(shape)
        guesses = topography.guess_rotations(rough, together, lattice, rng)
        start = as_given(
            whitened, least_variation(whitened, guesses, lattice, rng, problem.verbose), shape
        )
        tried: list[Trial] = []
        yield from _finished_if_clean(problem, trials.screened(_simplest(problem), [start]), tried)
        if not tried[0].clean and tried[0].refined.misfit < 2 * HOPEFUL:
            yield from _mended(problem, tried)


def _finished_if_clean(
    problem: Problem, candidates: Iterable[Trial], tried: list[Trial]
) -> Iterator[Proposal]:
    """Add each trial to ``tried``, and refine it in full if it is clean and a clear advance."""
    for trial in candidates:
        least = min((trials.cost(each) for each in tried if each.clean), default=np.inf)
        if trial.clean and trials.cost(trial) < 0.9 * least:
            proposal = finish(problem, trial)
            trial = replace(trial, clean=proposal.clean)
            yield proposal
        tried.append(trial)
