"""Summaries brought to common channels, bands and scales, so that their entries can be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from symlift._arrays.studies.summaries import Bands, Summary, of_matrices
from symlift._arrays.wiring.faults import Wiring


@dataclass(frozen=True)
class Profile:
    """What a recording shows of each pair of its ``d`` channels, and of each channel alone.

    ``pairs`` has shape (bands, d, d), and ``own`` has shape (bands, 3, d): a channel's power, and
    its two third moments, which change sign with it. Profiles may be stacked along a first axis.
    """

    pairs: np.ndarray
    own: np.ndarray

    @classmethod
    def stack(cls, profiles: Sequence["Profile"]) -> Self:
        return cls(*(np.array([getattr(p, part) for p in profiles]) for part in ("pairs", "own")))

    @property
    def n_channels(self) -> int:
        return self.own.shape[-1]

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, index: int | np.ndarray) -> "Profile":
        return Profile(self.pairs[index], self.own[index])

    def mean(self) -> "Profile":
        return Profile(self.pairs.mean(axis=0), self.own.mean(axis=0))

    def filled(self) -> "Profile":
        """A stack in which each missing entry, a zero, is the mean of those who have it."""

        def fill(stack: np.ndarray) -> np.ndarray:
            counts = np.maximum(np.count_nonzero(stack, axis=0), 1).astype(stack.dtype)
            return np.where(stack != 0, stack, stack.sum(axis=0) / counts)

        return Profile(fill(self.pairs), fill(self.own))

    def in_bands(self, bands: np.ndarray) -> "Profile":
        return Profile(self.pairs[..., bands, :, :], self.own[..., bands, :, :])

    def rewired(self, wiring: Wiring) -> "Profile":
        """How this would look through ``wiring``, whose order may also leave channels out."""
        return Profile(wiring.pairs(self.pairs), self._own(wiring.order, wiring.signs))

    def rows(self, wiring: Wiring, channels: np.ndarray) -> np.ndarray:
        """The entries of ``self.rewired(wiring)`` that involve ``channels``, as one vector.

        A pair of two of these channels stands there twice, and is weighted to count once.
        """
        order, signs = wiring.order[channels], wiring.signs[channels]
        weights = np.outer(signs, wiring.signs).astype(np.float32)
        weights[:, channels] *= np.sqrt(0.5)
        pairs = self.pairs.take(order, axis=-2).take(wiring.order, axis=-1) * weights
        flat = (*self.own.shape[:-3], -1)
        return np.concatenate([pairs.reshape(flat), self._own(order, signs).reshape(flat)], -1)

    def _own(self, order: np.ndarray, signs: np.ndarray) -> np.ndarray:
        own = self.own.take(order, axis=-1)
        own[..., 1:, :] *= signs
        return own


def affinities(given: Profile, template: Profile) -> np.ndarray:
    """Entry [i, j]: the inner product of column i's entries with those of template channel j."""
    d = given.n_channels
    pairs = given.pairs.reshape(-1, d).T @ template.pairs.reshape(-1, d)
    return pairs + given.own.reshape(-1, d).T @ template.own.reshape(-1, d)


def agreement(given: Profile, template: Profile) -> float:
    """The inner product of two profiles, in which each pair counts once."""
    return float(np.vdot(given.pairs, template.pairs) / 2 + np.vdot(given.own, template.own))


def likeness(given: Profile, template: Profile) -> float:
    """The cosine of the angle between two profiles."""
    sizes = agreement(given, given) * agreement(template, template)
    return agreement(given, template) / np.sqrt(sizes) if sizes else 0.0


def usual_likeness(stack: Profile) -> np.ndarray:
    """The likeness of each of two or more profiles to the rest."""
    pairs, own = stack.pairs.sum(axis=0), stack.own.sum(axis=0)
    rests = (Profile(pairs - stack.pairs[k], own - stack.own[k]) for k in range(len(stack)))
    return np.array([likeness(stack[k], rest) for k, rest in enumerate(rests)])


def channel_fits(given: Profile, template: Profile) -> np.ndarray:
    """The same cosine for each channel's own entries; NaN where either has none."""

    def inner(a: Profile, b: Profile) -> np.ndarray:
        return np.einsum("bij,bij->j", a.pairs, b.pairs) + np.einsum("bij,bij->j", a.own, b.own)

    sizes = np.sqrt(inner(given, given) * inner(template, template))
    return inner(given, template) / np.where(sizes > 0, sizes, np.nan)


def cross_fits(given: Profile, template: Profile) -> np.ndarray:
    """Entry [i, j]: the cosine of column i with template channel j, on the entries that i has."""
    has = Profile(*((part != 0).astype(np.float32) for part in (given.pairs, given.own)))
    squares = affinities(has, Profile(template.pairs**2, template.own**2))
    sizes = np.sqrt(squares * affinities(given, given).diagonal()[:, None])
    return affinities(given, template) / np.where(sizes > 0, sizes, np.inf)


class Scale:
    """The channels and bands that some summaries share, and the spread of each kind of entry.

    ``slots[k]`` gives the place of each column of ``summaries[k]`` among the common channels.
    ``sample`` lists the summaries from which the spreads are measured.
    """

    def __init__(
        self, summaries: Sequence[Summary], slots: Sequence[np.ndarray], sample: Sequence[int]
    ) -> None:
        self.summaries, self.slots = summaries, slots
        self.n_channels = 1 + max(int(each.max()) for each in slots)
        self._octaves = _on_one_grid(summaries)
        counts = Counter(octave for each in self._octaves for octave in each.tolist())
        common = [octave for octave in counts if 2 * counts[octave] > max(counts.values())]
        self.octaves = np.sort(common)
        measured = Profile.stack([self._unscaled(k, summaries[k].bands) for k in sample])
        self._spreads = Profile(_spread(measured.pairs, (2, 3)), _spread(measured.own, (3,)))
        self._diagonal = self._mean_diagonal(sample)

    def bands(self, k: int) -> np.ndarray:
        """Which of the common bands summary ``k`` has."""
        return np.isin(self.octaves, self._octaves[k])

    def profile(self, k: int, part: Bands | None = None) -> Profile:
        """Summary ``k``, or a part of it, on the common channels and bands; zero where it lacks."""
        plain = self._unscaled(k, part or self.summaries[k].bands)
        # One channel may have a thousand times the gain, so large entries are compressed.
        own = 2 * np.arcsinh(plain.own / self._spreads.own / 2)
        return Profile(plain.pairs / self._spreads.pairs, own)

    def absent(self, k: int) -> np.ndarray:
        """Which of the common channels summary ``k`` lacks, or has set aside."""
        return ~np.isin(np.arange(self.n_channels), self.slots[k][self.summaries[k].live])

    def without(self, absent: np.ndarray, peers: Profile) -> Profile:
        """The ``peers`` as they would be if the ``absent`` channels had not been recorded.

        In the logarithm, two channels seem closer once the one between them is gone. The change is
        worked out for the peers' mean, and the absent channels keep their own entries.
        """
        mean = peers.pairs.mean(axis=0) * self._spreads.pairs
        mean[:, range(len(absent)), range(len(absent))] = self._diagonal
        kept = np.ix_(np.arange(len(mean)), ~absent, ~absent)
        shift = np.zeros_like(mean)
        shift[kept] = (
            of_matrices(np.log, of_matrices(np.exp, mean.astype(float))[kept]) - mean[kept]
        )
        shift *= (1 - np.eye(len(absent), dtype=np.float32)) / self._spreads.pairs
        return Profile(peers.pairs + shift * (peers.pairs != 0), peers.own)

    def _mean_diagonal(self, sample: Sequence[int]) -> np.ndarray:
        """The diagonal of the logarithms, which the profiles leave out."""
        diagonals = np.zeros((len(sample), len(self.octaves), self.n_channels))
        for row, k in zip(diagonals, sample, strict=True):
            own = self.summaries[k].bands.pairs.diagonal(axis1=1, axis2=2)
            row[np.ix_(self.bands(k), self.slots[k])] = own[np.isin(self._octaves[k], self.octaves)]
        return diagonals.sum(axis=0) / np.maximum(np.count_nonzero(diagonals, axis=0), 1)

    def _unscaled(self, k: int, part: Bands) -> Profile:
        summary, slots, d = self.summaries[k], self.slots[k], self.n_channels
        bands, live = np.flatnonzero(self.bands(k)), summary.live
        kept = np.isin(self._octaves[k], self.octaves)
        pairs = np.zeros((len(self.octaves), d, d), np.float32)
        own = np.zeros((len(self.octaves), 3, d), np.float32)
        if kept.any():
            powers = part.powers[kept]
            powers = (powers - np.median(powers[:, live], axis=1, keepdims=True)) * live
            # A channel's gain is in every band. It is one measurement, and so it counts once.
            powers -= powers.mean(axis=0) * (1 - 1 / np.sqrt(len(powers)))
            pairs[np.ix_(bands, slots, slots)] = part.pairs[kept]
            pairs[:, slots, slots] = 0
            entries = np.concatenate([powers[:, None], part.skews[kept]], axis=1)
            own[np.ix_(bands, np.arange(3), slots)] = entries
        return Profile(pairs, own)


def _on_one_grid(summaries: Sequence[Summary]) -> list[np.ndarray]:
    """Each summary's octaves. One with no sampling rate is taken to have the usual one."""
    tops = Counter(int(summary.octaves[-1]) for summary in summaries if summary.rate)
    top = tops.most_common(1)[0][0] if tops else 0
    return [s.octaves if s.rate else s.octaves - s.octaves[-1] + top for s in summaries]


def _spread(stack: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The standard deviation between recordings, pooled over ``axes``.

    A tenth of the entries' own size is added, so that copies of one recording have a spread too.
    """
    known = stack != 0
    mean = stack.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    squares = np.sum(known * ((stack - mean) ** 2 + (stack / 10) ** 2), (0, *axes), keepdims=True)
    variance = squares / np.maximum(known.sum((0, *axes), keepdims=True), 1)
    return np.sqrt(np.where(variance > 0, variance, 1), dtype=np.float32)[0]
