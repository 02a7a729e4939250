"""Roughly where on the lattice each row of a localised frame lies.

Rows that overlap are loud in the same samples, whatever their shapes and signs.
"""

import numpy as np

from symlift._lattice import Lattice, Shape
from symlift._lifting.channels import correlation
from symlift._lifting.cloud import Cloud
from symlift._lifting.lines import graph_modes
from symlift._lifting.placement import nearest_features


def energy_map(
    cloud: Cloud, frame: np.ndarray, shape: Shape | None, rng: np.random.Generator
) -> tuple[Lattice, np.ndarray] | None:
    """An open lattice and a position on it for each row, or None if none can be told."""
    d = cloud.size
    size = np.abs(cloud.training[:60_000] @ frame.T.astype(np.float32))
    z = correlation(np.cov(size.T, dtype=np.float32))
    if d < 8 or shape is None:
        return None
    if len(shape) == 1:
        return Lattice.open(shape), graph_modes(z - np.median(z), nearest_features(z, 6), 1)
    return None
