"""Laying an embedding of the channels over known sites."""

from collections.abc import Callable
from itertools import permutations, product

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group, rankdata

from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._core.linalg import polar
from symlift._domains.geometry import (
    LINE,
    PLANE,
    SPHERE,
    VOLUME,
    domain_of,
    local_extents,
    neighbours,
    principal_axes,
    spacing,
)

_MOST_CONGRUENT = 512  # sites; each of hundreds of trials solves an assignment
_MOST_TURNS = 12  # ends the rare cycle between two assignments
_SETTLED = 3000  # sites, over all the overlays that are turned until they settle
_THIN = 0.3  # width over length, among a few neighbours, of sites that follow a bent line


def overlays(
    sites: np.ndarray,
    expected: np.ndarray,
    neighbourhoods: Neighbourhoods,
    rng: np.random.Generator,
    count: int,
    steps: int,
    score: Callable[[np.ndarray], float],
) -> list[np.ndarray]:
    """Assignments from laying the channels' embedding over the sites, in many orientations."""
    axes = principal_axes(sites)[:, :3]
    domain = domain_of(axes)
    extents = axes.std(axis=0)
    targets = []
    if len(extents) == 1 or extents[0] > 4 * extents[1]:
        targets.append((LINE, axes[:, :1]))
    elif follows_a_line(axes):
        targets.append((LINE, Neighbourhoods(expected).embed(LINE, steps).points))
    if len(extents) == 2:
        targets.append((PLANE, axes))
    if len(extents) == 3:
        closed = domain == SPHERE and extents[2] > 0.75 * extents[0]
        if domain != VOLUME:
            targets.append((PLANE, Neighbourhoods(expected).embed(PLANE, steps).points))
        if domain != PLANE:
            targets.append((SPHERE if closed else VOLUME, axes))
    laid = []
    for space, target in targets:
        source, target = _whitened(neighbourhoods.embed(space, steps).points), _whitened(target)
        # Turns that leave the same gap differ by a symmetry of the sites.
        turns = {round(_gap(source @ t, target), 9): t for t in _turns(source.shape[1], rng)}
        for gap in sorted(turns)[:count]:
            p = linear_sum_assignment(cdist(source @ turns[gap], target, "sqeuclidean"))[1]
            laid.append((score(p), source, target, turns[gap], p))
    laid.sort(key=lambda each: -each[0])
    settled = [_settled(*each[1:]) for each in laid[: max(1, min(count, _SETTLED // len(sites)))]]
    return [each[-1] for each in laid] + settled


def follows_a_line(axes: np.ndarray) -> bool:
    """Whether sites, on their principal axes, lie along a straight or bent line."""
    return axes.shape[1] == 1 or bool(local_extents(axes[:, :3], 4)[1] < _THIN)


def _settled(source: np.ndarray, target: np.ndarray, turn: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Turn and assign by turns, until the assignment stays."""
    for _ in range(_MOST_TURNS):
        # An assignment takes up most of a wrong turn in seams, so the step is doubled.
        turn = polar(2 * polar(source.T @ target[p]) - turn)
        p, before = linear_sum_assignment(cdist(source @ turn, target, "sqeuclidean"))[1], p
        if np.array_equal(p, before):
            break
    return p


def congruent(points: np.ndarray, sites: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Each point's site, if some turn, shift and scale brings every point close to one."""
    source, target = principal_axes(points), principal_axes(sites)
    if source.shape[1] != target.shape[1] or len(target) > _MOST_CONGRUENT:
        return None
    steps = [np.quantile(neighbours(each, 1)[0], 0.3) for each in (source, target)]
    if not all(steps):  # points that coincide set no scale
        return None
    source, best, least = source * steps[1] / steps[0], None, 0.2
    for turn in sorted(_turns(source.shape[1], rng), key=lambda t: _gap(source @ t, target))[:24]:
        for shift in 0.5 * steps[1] * rng.standard_normal((3, source.shape[1])):
            moved = source @ turn + shift
            for _ in range(4):
                p = linear_sum_assignment(cdist(moved, target, "sqeuclidean"))[1]
                centre = target[p].mean(axis=0)
                moved = source @ polar(source.T @ (target[p] - centre))
                moved = centre + moved * np.vdot(moved, target[p]) / np.vdot(moved, moved)
            errors = np.linalg.norm(moved - target[p], axis=1) / spacing(target)[p]
            if errors.mean() < least and errors.max() < 0.5:
                best, least = p, errors.mean()
    return best


def _whitened(points: np.ndarray) -> np.ndarray:
    if points.shape[1] == 1:
        points = rankdata(points, axis=0)
    return np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0] * len(points) ** 0.5


def _turns(k: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Orthogonal matrices that cover the orientations in ``k`` dimensions, mirror images too."""
    if k == 2:
        cosines, sines = (f(np.arange(24) * np.pi / 12) for f in (np.cos, np.sin))
        return [
            np.array([[c, s], [-s * m, c * m]])
            for c, s in zip(cosines, sines, strict=True)
            for m in (1, -1)
        ]
    eye = np.eye(k)
    signed = [eye[list(p)] * s for p in permutations(range(k)) for s in product((1, -1), repeat=k)]
    return signed + (list(ortho_group.rvs(k, 300, random_state=rng)) if k > 2 else [])


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    """How far the outlines of two point sets are apart."""
    distances = cdist(first[:: len(first) // 256 + 1], second, "sqeuclidean")
    return float(distances.min(axis=1).mean())
