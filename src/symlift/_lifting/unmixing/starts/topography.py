"""Roughly where on the lattice each row of a localised rotation lies.

Filters that overlap have correlated output magnitudes, whatever their shapes and signs. This is the
energy correlation of Hyvärinen, Hoyer and Inki, "Topographic independent component analysis".
"""

import numpy as np

from symlift._arrays.moments.channels import correlation
from symlift._arrays.moments.links import nearest_features
from symlift._domains.lattice import Lattice
from symlift._lifting.lattices.seriation import graph_modes
from symlift._lifting.unmixing.starts.matching import match_strongest, match_waves
from symlift._lifting.whitening.samples import WhitenedSamples

_PATTERNS = 9  # of energy correlation: a grid's two positions, their harmonics, and orientation
_SURVIVORS = (32, 16, 8, 6)  # guesses in each round of the search for a map
_FINALISTS = 4  # about every second survivor leads to the sites


def energy_correlation(whitened: WhitenedSamples, rotation: np.ndarray) -> np.ndarray:
    """The correlation between the sizes of a rotation's outputs."""
    size = np.abs(whitened.training[:60_000] @ rotation.T.astype(np.float32))
    return correlation(np.cov(size.T, dtype=np.float32))


def line_positions(together: np.ndarray) -> np.ndarray:
    """A position along a line for each row, from their ``energy_correlation``."""
    return graph_modes(together - np.median(together), nearest_features(together, 6), 1)


def has_neighbourhoods(together: np.ndarray) -> bool:
    """Whether two patterns of energy correlation stand out, besides the one that all share."""
    strengths = np.linalg.eigvalsh(together) + 1
    return bool(strengths[-3] > 2.2 * np.median(strengths) and strengths[-1] > 2 * strengths[-2])


def guess_rotations(
    rough: np.ndarray, together: np.ndarray, lattice: Lattice, rng: np.random.Generator
) -> list[np.ndarray]:
    """A few rotations in lattice order, from rows whose energies also correlate by orientation.

    Position is then some mixture of the leading patterns of ``together``. From a random mixture,
    matching waves gives a rotation, and where that puts the rows gives a better mixture. The
    guesses that survive are those that spread the rows the most, since a wrong one smears them.
    """
    strengths, patterns = (part[..., -2::-1][..., :_PATTERNS] for part in np.linalg.eigh(together))
    patterns = np.linalg.qr(patterns - patterns.mean(axis=0))[0]
    # A standing wave is centred on the lattice, so a pattern that tells waves apart is no position.
    tilts = (rough**2).T @ patterns
    values, mixtures = np.linalg.eigh(tilts.T @ tilts)
    likely = patterns * np.sqrt(strengths + 1) @ mixtures / (values + 1e-3 * values.mean())
    positions = np.linalg.qr(
        likely @ rng.standard_normal((_SURVIVORS[0], _PATTERNS, lattice.ndim))
    ).Q
    # The strongest waves show where a row lies, and matching all would take twenty times as long.
    strong = rough[:, : max(64, 3 * len(rough) // 8)]
    places = lattice.coordinates - lattice.coordinates.mean(axis=0)
    for count in _SURVIVORS:
        matched = np.array([match_strongest(strong, each, lattice) for each in positions[:count]])
        positions = patterns @ (patterns.T @ ((strong @ matched.mT) ** 2 @ places))
        positions = positions[
            np.argsort(-np.min(positions.var(axis=1) / places.var(axis=0), axis=1))
        ]
    return [match_waves(rough, each, lattice, None) for each in positions[:_FINALISTS]]
