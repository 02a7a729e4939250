"""Hiding a lattice signal behind a linear map."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dst
from scipy.stats import ortho_group

from symlift._core.errors import InputError
from symlift._core.random import Seed, generator

MIXINGS = ("none", "shuffle", "dst", "rotation", "distortion")


@dataclass(frozen=True)
class MixedSignals:
    """Scrambled samples with their ground truth, as :func:`mix` returns them.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_sites)
        What is observed. Row ``i`` is ``mixing @ hidden[i].ravel()``.
    hidden : ndarray of shape (n_samples, ...)
        The signals before they were scrambled.
    mixing : ndarray of shape (n_sites, n_sites)
        The matrix that scrambled them.
    """

    X: np.ndarray
    hidden: np.ndarray
    mixing: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the hidden lattice."""
        return self.hidden.shape[1:]


def mix(hidden: np.ndarray, mixing: str, random_state: Seed = None) -> MixedSignals:
    """Scramble signals by a shuffle or another linear map, and keep the truth for scoring.

    Parameters
    ----------
    hidden : ndarray of shape (n_samples, ...)
        Signals on a line, ring or grid.
    mixing : {"none", "shuffle", "dst", "rotation", "distortion"}
        ``"shuffle"`` puts the sites in a random order. ``"dst"`` is the orthonormal sine transform
        of type I, which turns a shift in space into a shift in frequency. ``"rotation"`` is a
        random orthogonal matrix. ``"distortion"`` is a random matrix whose singular values lie
        between 0.75 and 1.33.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    MixedSignals
        The flat samples ``X``, the ``hidden`` signals and the ``mixing`` matrix.

    Examples
    --------
    >>> from symlift import datasets
    >>> images = datasets.make_gaussian_field(100, (4, 6), random_state=0)
    >>> data = datasets.mix(images, "rotation", random_state=0)
    >>> data.X.shape, data.mixing.shape, data.shape
    ((100, 24), (24, 24), (4, 6))
    """
    if mixing not in MIXINGS:
        raise InputError(f"mixing must be one of {', '.join(MIXINGS)}; got {mixing!r}.")
    rng = generator(random_state)
    hidden = np.asarray(hidden)
    flat = hidden.reshape(len(hidden), -1)
    d = flat.shape[1]
    if mixing in ("none", "shuffle"):
        order = rng.permutation(d) if mixing == "shuffle" else np.arange(d)
        return MixedSignals(flat.take(order, axis=1), hidden, np.eye(d)[order])
    if mixing == "dst":
        matrix = dst(np.eye(d), type=1, norm="ortho")
    else:
        matrix = ortho_group.rvs(d, random_state=rng)
    if mixing == "distortion":
        matrix = ortho_group.rvs(d, random_state=rng) @ (rng.uniform(0.75, 1.33, (d, 1)) * matrix)
    return MixedSignals(flat @ matrix.T.astype(np.result_type(flat, np.float32)), hidden, matrix)
