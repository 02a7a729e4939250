"""Proposing lifts for data in which every feature mixes many sites.

A signal can give its sites away by its values, by its independent components, or by its edges.
Each of these is a route, and a route costs nothing until the caller asks for its proposals.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice

import numpy as np
from scipy.stats import ortho_group

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing import trials
from symlift._lifting.unmixing.mending import finish, mended
from symlift._lifting.unmixing.starts import entropy, levels, topography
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
_CERTAIN = 10  # certainty above which two levels fix the sites; uniform values reach 6
_ALWAYS_SHARPENED = 256  # sites up to which even a pinned rotation is checked for a distortion
_ATTEMPTS = 3  # random starts of a route that can end in a poor minimum
_MOST_EDGES = 400  # sites up to which a search by total variation takes minutes at most

_Components = Callable[[bool, bool], np.ndarray]  # ``_components``, each kind found only once


def proposals(problem: Problem) -> Iterator[Proposal]:
    """Lifts to judge, the most likely first. The caller stops asking once it is content."""
    skewed = is_skewed(problem.whitened)
    overlap = abs(Bounded.of(problem.whitened, True).overlap()) if skewed else 0
    components = cache(partial(_components, problem))
    if overlap < 0.02:
        yield from _by_values(problem, skewed)
    yield from _by_components(problem, components, skewed)
    if 0.02 <= overlap < 0.3:
        yield from _by_values(problem, skewed)
    if 16 <= problem.whitened.size <= _MOST_EDGES:
        yield from _by_edges(problem, components)


def _by_values(problem: Problem, skewed: bool) -> Iterator[Proposal]:
    """Fit a corner or a box to the samples, and see whether the values then fix the sites."""
    whitened, rng = problem.whitened, problem.rng
    bounded = Bounded.of(whitened, skewed)
    for _ in range(_ATTEMPTS):
        start = ortho_group.rvs(whitened.size, random_state=rng)
        rotation = bounded.descend(start, 50, 0.03, rng, problem.verbose)
        if not skewed and bounded.loss(rotation) > 0.9 * bounded.loss(start):
            return  # the samples fill no box, or a fifth of the loss at least would be gone by now
        rotation = bounded.descend(rotation, 320, 0.03, rng, problem.verbose)
        if not skewed and levels.has_two_modes(bounded.samples, rotation):
            yield from _by_levels(problem, bounded, rotation)
            continue
        found = order_sites(whitened, rotation, problem.shape, rng)
        if found is None or found.misfit > _PLAUSIBLE:
            return
        found = _unreflected(problem, bounded, found)
        if pinned := _pinned(problem, bounded.samples, found):
            yield pinned
        screened = trials.screened(_simplest(problem), [found], worst=2 * HOPEFUL)
        yield from _finished_if_clean(problem, screened, [])
        return


def _by_levels(problem: Problem, bounded: Bounded, rotation: np.ndarray) -> Iterator[Proposal]:
    """Fit two levels to sites with two modes. If noise blurs the levels, that is only a start."""
    whitened, x, mixing = problem.whitened, bounded.samples, problem.mixings[0]
    free = levels.fit_levels(x, rotation)
    if levels.levels_of(x, free).certainty < _CERTAIN:
        free = levels.fit_levels(x, levels.with_sites_parted(bounded, rotation, problem.rng))
    fit, rows = levels.levels_of(x, free), polar(free)
    distorted = levels.levels_of(x, rows).scatter > 1.05 * fit.scatter
    if "linear" in problem.mixings and (distorted or mixing == "linear"):
        rows, mixing = free, "linear"
    found = order_sites(whitened, rows, problem.shape, problem.rng)
    if found is None or found.misfit > _PLAUSIBLE:
        return
    if fit.certainty >= _CERTAIN and (mixing == "linear" or not distorted):
        rows = with_polarity(whitened, found.rows, found.lattice)
        yield Proposal(replace(found, rows=rows), mixing, pinned=True)
    start = replace(found, rows=polar(whitened.on_whitened(found.rows)))
    yield from _finished_if_clean(problem, trials.screened(problem, [start]), [])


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
    for _ in range(12):  # a round undoes every reflection that it sees, so few are needed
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


def _components(problem: Problem, skew: bool, even: bool) -> np.ndarray:
    whitened, rng = problem.whitened, problem.rng
    return independent_rotation(whitened, rng, skew=skew, even=even, verbose=problem.verbose)


def _by_components(problem: Problem, components: _Components, skewed: bool) -> Iterator[Proposal]:
    """Try each kind of independent components, and mend the best result if none is clean."""
    least = 2 * HOPEFUL
    for skew in (True, False) if skewed else (False,):
        tried: list[Trial] = []
        for starts in _starts(problem, components, skew):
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


def _starts(problem: Problem, components: _Components, skew: bool) -> Iterator[list[Ordered]]:
    """Every way to read independent components as sites, for each way of finding them."""
    whitened, rng = problem.whitened, problem.rng
    for even in (True, False):
        rough = components(skew, even)
        found = order_filters(whitened, rough, problem.shape, rng)
        found = found if found and found.misfit < _PLAUSIBLE else None
        starts, shape = [found] if found else [], found.lattice.shape if found else problem.shape
        if shape and len(shape) == 1 and whitened.size >= 8:
            starts += _on_a_line(problem, rough, found, even)
        yield starts
        if found and (found.misfit < 0.05 or found.lattice.ndim > 1):
            return
        if shape and len(shape) > 1:
            together = topography.energy_correlation(whitened, rough)
            if topography.has_neighbourhoods(together):
                return  # the filters are wavelets, which only the search by edges can use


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


def _by_edges(problem: Problem, components: _Components) -> Iterator[Proposal]:
    """Search by total variation, on the given lattice or on the squarest grids that fit."""
    whitened, rng, d = problem.whitened, problem.rng, problem.whitened.size
    grids = [(k, d // k) for k in range(math.isqrt(d), 3, -1) if d % k == 0]
    shapes = islice(cycle([problem.shape] if problem.shape else grids[:2]), _ATTEMPTS)
    for attempt, shape in enumerate(shapes):
        rough = _components(problem, False, True) if attempt else components(False, True)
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
