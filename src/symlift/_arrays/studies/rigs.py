"""Telling apart the rigs and montages of a study, so that each is compared only with itself."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from symlift._arrays.inputs.joining import rows_by_name
from symlift._arrays.studies.diagnosis import USUAL_LIKENESS
from symlift._arrays.studies.matching import best_matches
from symlift._arrays.studies.profiles import Profile, Scale, likeness, usual_likeness
from symlift._arrays.studies.summaries import Summary
from symlift._arrays.wiring.faults import Wiring

FEWEST = 3  # recordings; of two that disagree, nothing says which is right
_MOST_PEERS = 24  # more add time, and no power
_PEER_NUMBERS = 2**22  # pairs of channels in all the peers together, which bounds memory
# As shares of the usual likeness: a recording below the first is no member of a group as it stands,
# and a group that no rewiring lifts above the second is of another rig.
_MEMBER, _REWIRED = 0.6, 0.9


def spread_evenly(members: Sequence[int], n_channels: int) -> list[int]:
    """As many of ``members`` as serve as peers, from all through the study."""
    count = min(len(members), int(np.clip(_PEER_NUMBERS // n_channels**2, 6, _MOST_PEERS)))
    return [members[j] for j in np.linspace(0, len(members) - 1, count).round().astype(int)]


def by_channels(summaries: Sequence[Summary]) -> list[list[int]]:
    """Groups that share most of their channels' names or, lacking names, the number of them."""
    lists = Counter(tuple(summary.names) for summary in summaries if summary.names)
    montages: list[tuple[str, ...]] = []
    group_of: dict[tuple[str, ...] | int, int] = {}
    for names, _ in lists.most_common():
        shared = [np.sum(rows_by_name(m, names) >= 0) / max(len(m), len(names)) for m in montages]
        if max(shared, default=0) > 0.5:
            group_of[names] = int(np.argmax(shared))
        else:
            group_of[names] = len(montages)
            group_of.setdefault(len(names), len(montages))
            montages.append(names)
    groups: dict[int, list[int]] = {}
    for k, summary in enumerate(summaries):
        key = tuple(summary.names) if summary.names else summary.n_channels
        groups.setdefault(group_of.get(key, -summary.n_channels), []).append(k)
    return list(groups.values())


def common_channels(summaries: Sequence[Summary]) -> tuple[list[str] | None, list[np.ndarray]]:
    """The names of all of a rig's channels, and where each summary's columns stand among them."""
    names, slots = all_names([summary.names for summary in summaries if summary.names])
    by_name = [slots[tuple(s.names)] if s.names else np.arange(s.n_channels) for s in summaries]
    return names or None, _by_sites(summaries, by_name)


def all_names(lists: Sequence[list[str]]) -> tuple[list[str], dict[tuple[str, ...], np.ndarray]]:
    """Every name once, the usual list first, and for each list the places of its names."""
    names: list[str] = []
    slots = {}
    for own, _ in Counter(map(tuple, lists)).most_common():
        rows = rows_by_name(names, own) if names else np.full(len(own), -1)
        new = np.flatnonzero(rows < 0)
        rows[new] = len(names) + np.arange(len(new))
        names += [own[j] for j in new]
        slots[own] = rows
    return names, slots


def _by_sites(summaries: Sequence[Summary], slots: list[np.ndarray]) -> list[np.ndarray]:
    """Follow a recording's own map where that puts channels on the usual sites of other ones.

    Such a map has been mended, or belongs to another adaptor, and is what the data must match.
    """
    maps = {k: s.positions for k, s in enumerate(summaries) if s.positions is not None}
    if len({points.shape[1] for points in maps.values()}) != 1:
        return slots
    d = 1 + max(int(each.max()) for each in slots)
    sample = spread_evenly(list(maps), d)
    sites = np.full((len(sample), d, maps[sample[0]].shape[1]), np.nan)
    for row, k in enumerate(sample):
        sites[row, slots[k]] = maps[k]
    # One recording's map stands for all: the one that is nearest to the rest.
    usual = sites[np.argmin([np.nansum(np.abs(sites - each)) for each in sites])]
    apart = np.nan_to_num(cdist(usual, usual), nan=np.inf)
    near = np.median(np.where(apart > 0, apart, np.inf).min(axis=1)) / 4
    for k, points in maps.items():
        distances = np.nan_to_num(cdist(points, usual), nan=np.inf)
        moved = (distances[np.arange(len(points)), slots[k]] > near) & (distances.min(1) < near)
        chosen = np.where(moved, distances.argmin(axis=1), slots[k])
        if len(np.unique(chosen)) == len(chosen) and np.median(distances.min(axis=1)) < near:
            slots[k] = chosen
    return slots


def by_signals(scale: Scale, rng: np.random.Generator) -> list[list[int]]:
    """Groups, among recordings of the same channels, that no change of wiring makes alike.

    Groups are peeled off one after another, each around the recording with the closest company.
    Recordings that form no group, as faulty ones do not, go with the group that they are most like.
    """
    rest = list(range(len(scale.summaries)))
    rigs: list[tuple[list[int], Profile, float]] = []
    while len(rest) >= (FEWEST if rigs else 2 * FEWEST):
        core, usual = _core(scale, spread_evenly(rest, scale.n_channels))
        if usual < _MEMBER * (min(rigs[0][2], USUAL_LIKENESS) if rigs else 0):
            break
        alike = {k for k in rest if likeness(scale.profile(k), core) >= _MEMBER * usual}
        if len(alike) < FEWEST:
            break
        group, rest = sorted(alike), [k for k in rest if k not in alike]
        sample = Profile.stack([scale.profile(k) for k in spread_evenly(group, scale.n_channels)])
        own = float(np.median(usual_likeness(sample)))
        for members, template, level in rigs:
            if _likeness_if_rewired(sample, template, rng) >= _REWIRED * min(level, own):
                members += group
                break
        else:
            rigs.append((group, sample.mean(), own))
    if not rigs:
        return [rest]
    for k in rest:
        profile = scale.profile(k)
        max(rigs, key=lambda rig: likeness(profile, rig[1]))[0].append(k)
    return [sorted(members) for members, _, _ in rigs]


def _core(scale: Scale, sample: list[int]) -> tuple[Profile, float]:
    """The mean of the closest quarter of ``sample``, and their likeness to each other."""
    profiles = [scale.profile(k) for k in sample]
    table = np.array([[likeness(a, b) for b in profiles] for a in profiles])
    nearest = np.argsort(-table, axis=1)[:, : max(FEWEST, len(sample) // 4)]
    closest = nearest[np.take_along_axis(table, nearest, 1).sum(axis=1).argmax()]
    core = Profile.stack([profiles[j] for j in closest])
    return core.mean(), min(float(usual_likeness(core).min()), USUAL_LIKENESS)


def _likeness_if_rewired(group: Profile, template: Profile, rng: np.random.Generator) -> float:
    start = Wiring.identity(group.n_channels)
    rewired = template.rewired(best_matches(group.mean(), template, [start], rng)[0])
    return float(np.median([likeness(group[k], rewired) for k in range(len(group))]))
