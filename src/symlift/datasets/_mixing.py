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
    """Observed samples and their ground truth: ``X[i] = mixing @ hidden[i].ravel()``."""

    X: np.ndarray
    hidden: np.ndarray
    mixing: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the hidden lattice."""
        return self.hidden.shape[1:]


def mix(hidden: np.ndarray, mixing: str, random_state: Seed = None) -> MixedSignals:
    """Observe signals of shape ``(n_samples, *lattice)`` through a linear map.

    ``mixing`` is ``"none"``, ``"shuffle"``, ``"dst"`` (the orthonormal type-I sine transform, which
    turns translation into frequency shift), ``"rotation"`` (uniformly random) or ``"distortion"``
    (random, with singular values between 0.75 and 1.33).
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
