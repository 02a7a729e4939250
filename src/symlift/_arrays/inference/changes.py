"""Noticing that the wiring changes partway through a recording.

Rewiring makes one strong link vanish for good while another appears between channels that were
strangers. That is quick to look for, but a passing wave can do the same. So the wiring check's own
test must also find that one side of the change is a rearrangement of the other.
"""

import numpy as np

from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.similarity import SimilarityMetric
from symlift._arrays.moments.spectra import Reader, Spectra
from symlift._arrays.wiring.changes import Segments, find_change
from symlift._core.data.streaming import map_rows

_JUMP = 0.5  # of a typical link, from the weakest stretch on one side to the strongest on the other
_MOST_CHANNELS = 512  # each stretch of rows needs its own matrix logarithm
_PROBES = 64  # short runs of rows that are read in each round of narrowing down a change


def wiring_change(samples: Samples, metric: SimilarityMetric) -> int | None:
    """The first row after a change, or None if the middle of the recording shows none."""
    if len(metric.columns) > _MOST_CHANNELS or len(samples.blocks) < 16:
        return None
    count = 16 if samples.n_samples > 4000 else 8
    stretches = np.array_split(np.arange(len(samples.blocks)), count)
    each = np.array([metric.measure(samples, blocks.tolist()) for blocks in stretches])
    scatter = 1.48 * np.median(np.abs(np.diff(each, axis=0)), axis=(0, 1)) / np.sqrt(2)
    noise, best, found = np.maximum.outer(scatter, scatter), _JUMP, None
    for middle in range(2, count - 2):
        before, after = each[:middle], each[middle + 1 :]
        lost, gained = (
            np.where(weak.mean(axis=0) < 0.3, strong.min(axis=0) - weak.max(axis=0), 0)
            for strong, weak in ((before, after), (after, before))
        )
        # A channel that was rewired has partners on both sides.
        alive = np.minimum(*(side.mean(axis=0).max(axis=1) for side in (before, after))) > _JUMP
        lost, gained = ((jumps - noise) * np.outer(alive, alive) for jumps in (lost, gained))
        if (jump := min(lost.max(), gained.max())) > best:
            best, found = jump, (middle, lost, gained)
    if found is None or not _is_rearranged(samples, metric):
        return None
    middle, lost, gained = found
    pairs = np.unravel_index([lost.argmax(), gained.argmax()], lost.shape)
    columns = np.array([[np.argmax(metric.units == unit) for unit in end] for end in pairs])
    start, stop = samples.blocks[stretches[1][0]][0], samples.blocks[stretches[-2][-1]][1]
    return _locate(samples, metric, columns, start, stop)


def _is_rearranged(samples: Samples, metric: SimilarityMetric) -> bool:
    spectra = Spectra.of(Reader.of(samples.X, None))
    octaves = np.ones(len(spectra.bands)) / len(spectra.bands)
    live = np.isin(np.arange(samples.n_features), metric.columns)
    change = find_change(Segments(spectra, octaves, live))
    return bool(change and change.explanation.findings)


def _locate(
    samples: Samples, metric: SimilarityMetric, pairs: np.ndarray, start: int, stop: int
) -> int:
    """Narrow down where the second pair of columns becomes more alike than the first."""
    columns, signs = metric.columns[pairs.ravel()], np.sign(metric.factors[pairs.ravel()])

    def vote(rows: np.ndarray, _: int) -> float:
        steps = np.nan_to_num(np.diff(samples.cleaning.apply(rows, columns)[0], axis=0)) * signs
        steps /= np.linalg.norm(steps, axis=0) + 1e-30
        return float(steps[:, 1] @ steps[:, 3] - steps[:, 0] @ steps[:, 2])

    while True:
        length = int(np.clip((stop - start) // _PROBES, 8, 512))
        firsts = np.unique(np.linspace(start, stop - length, _PROBES).astype(int))
        votes = list(map_rows(vote, samples.X, [(first, first + length) for first in firsts]))
        split = int(np.argmin(np.cumsum([0, *votes[:-1]])))
        if stop - start <= 8 * _PROBES:
            return int(firsts[split])
        start, stop = firsts[max(split - 6, 0)], firsts[min(split + 6, len(firsts) - 1)] + length
