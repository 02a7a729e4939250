"""Other maps on the same sites that fit about as well as the best one.

A cap is almost the same front to back, and a line can be cut and rejoined at a weak link. Such
rivals differ in most places and hardly in score, so no channel's own margin reveals them. The lead
over a rival is weighed against the array's misfit, which more rows would not reduce.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from symlift._arrays.moments.similarity import likely_similarity
from symlift._arrays.placement.assignment import Assignment
from symlift._arrays.placement.relations import Relations
from symlift._arrays.placement.search import Placement
from symlift._core.linalg import polar
from symlift._domains.geometry import neighbours, principal_axes

# Both levels are in units of the misfit, and were set on real caps and fibres. A rival that would
# move n channels costs n times as much if it is right, so the lead over it must grow as log n.
_LEAD_PER_NAT = 0.3
_LEAD_OVER_SYMMETRY = 2.5  # a head's own asymmetry has favoured the wrong image by 1.9


@dataclass(frozen=True)
class Rivals:
    """Which units some rival has ``displaced``, and the turned or mirrored ``images`` by name."""

    displaced: np.ndarray
    images: dict[str, np.ndarray]


def weigh_rivals(placement: Placement, relations: Relations, pins: Mapping[int, int]) -> Rivals:
    """``pins`` gives the sites of known units, which every rival must respect."""
    best, sites = placement.sites, placement.positions
    expected = likely_similarity(sites)
    predicted = expected[np.ix_(best, best)]
    similarity = relations.fitted_to(predicted, range(len(relations.samples.blocks)))
    residual = similarity - predicted * np.vdot(similarity, predicted) / np.sum(predicted**2)
    # Distant pairs fit any map. What matters is the misfit of those that a map links.
    misfit = np.linalg.norm(residual * predicted) / np.linalg.norm(predicted)

    def lead(rival: np.ndarray) -> float:
        change = predicted - expected[rival].take(rival, axis=1)
        # Without the small term, rounding would decide between exact mirror images.
        size = np.sqrt(2) * np.linalg.norm(change) + 1e-3 * np.linalg.norm(predicted)
        return float(np.vdot(similarity, change) / (misfit * size))

    def respects_pins(rival: np.ndarray) -> bool:
        return all(rival[unit] == site for unit, site in pins.items())

    search = Assignment(similarity, sites, dict(pins))
    turned, others = [], placement.rivals + search.recombined(best)
    for rival in filter(respects_pins, (image[best] for image in search.symmetries)):
        if lead(rival) >= _LEAD_OVER_SYMMETRY:  # a few stray sites may be all that is against it
            others.append(polished := search.polish(rival))
            if lead(polished) >= _LEAD_OVER_SYMMETRY or np.mean(polished == rival) < 0.75:
                continue
        turned.append(rival)

    points, steps = principal_axes(sites), neighbours(sites[best], 1)[0][:, 0]
    displaced = np.zeros(len(best), bool)

    def moved_by(rival: np.ndarray) -> np.ndarray:
        """Until known units fix the orientation, a map is right if it is right when turned."""
        images = [rival, *(image[rival] for image in search.symmetries[:8])]
        poses = [points[each] for each in images if respects_pins(each)]
        if turned or not pins:
            poses = [_aligned(pose, points[best]) for pose in poses[:1]] + poses
        options = [np.linalg.norm(pose - points[best], axis=1) >= 0.5 * steps for pose in poses]
        # A twist of one half is as much a twist of the other. Blame the half already in doubt.
        costs = [moved.sum() + np.sum(moved & ~displaced) for moved in options]
        return options[np.argmin(costs)] if options else displaced

    for rival in turned:
        there = _aligned(points[rival], points[best])
        displaced |= np.linalg.norm(there - points[best], axis=1) >= 0.5 * steps
    for ahead, k in sorted((lead(rival), k) for k, rival in enumerate(others)):
        if ahead >= _LEAD_PER_NAT * np.log(len(best)):
            break
        moved = moved_by(others[k])
        displaced |= moved & (ahead < _LEAD_PER_NAT * np.log(max(moved.sum(), 1)))
    return Rivals(displaced, _named(sites, best, turned))


def _aligned(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Orthogonal Procrustes."""
    source, centre = source - source.mean(axis=0), target.mean(axis=0)
    return source @ polar(source.T @ (target - centre)) + centre


def _named(sites: np.ndarray, best: np.ndarray, images: list[np.ndarray]) -> dict[str, np.ndarray]:
    points = principal_axes(sites)
    axes = np.linalg.lstsq(points, sites - sites.mean(axis=0))[0]  # in the user's coordinates
    named: dict[str, np.ndarray] = {}
    for image in images:
        before, after = (points[each] - points[each].mean(axis=0) for each in (best, image))
        name = _describe(polar(before.T @ after), axes)
        twins = sum(each.partition(" #")[0] == name for each in named)
        named[f"{name} #{twins + 1}" if twins else name] = image
    return named


def _describe(turn: np.ndarray, axes: np.ndarray) -> str:
    """An orthogonal matrix in words, such as "mirrored along x" or "turned by 90°"."""
    k, trace = len(turn), np.trace(turn)
    if k == 1:
        return "reversed"
    if np.linalg.det(turn) > 0:
        angle = np.degrees(np.arccos(np.clip((trace - k) / 2 + 1, -1, 1)))
        return f"turned by {5 * round(angle / 5)}°"
    if trace < k - 2.1:
        return "turned and mirrored"
    normal = np.linalg.eigh(turn + turn.T)[1][:, 0] @ axes
    axis = int(np.abs(normal).argmax())
    if abs(normal[axis]) > 0.95:
        return f"mirrored along {'xyz'[axis]}"
    parts = np.round(normal * np.sign(normal[axis]), 1) + 0.0
    return f"mirrored along ({', '.join(f'{part:g}' for part in parts)})"
