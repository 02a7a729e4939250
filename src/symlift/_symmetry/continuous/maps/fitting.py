"""Fitting the map from x to y: by a polynomial where one will do, and otherwise by networks.

Each model is fitted to opposite halves of the rows, several times over. The mean of the fits is
the estimate, and half the difference of a pair is a draw of its error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symlift._core.progress import progress
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening
from symlift._symmetry.continuous.maps.network import NOISE_FLOOR, Network
from symlift._symmetry.continuous.maps.polynomial import (
    POWERS,
    Choice,
    Polynomial,
    Version,
    choose_polynomial,
    powered,
)
from symlift._symmetry.continuous.maps.residuals import HeldOutResiduals

_N_SPLITS = 3  # each gives one draw of the fit's error
_BULK = 0.9  # of the rows; gradients are unreliable among the outermost
_MISSED = 0.9
"""A fit that explains less of the variance than this has missed part of the map."""


@dataclass(frozen=True)
class FittedMap:
    """``models`` come in pairs, fitted to opposite halves. ``polynomial`` is None for networks."""

    models: Sequence[Network | Polynomial]
    polynomial: Choice | None
    explained: float
    """The share of the labels' variance that is predicted on held-out rows."""
    variance: float
    """That variance, summed over the columns."""
    residuals: HeldOutResiduals
    bulk: np.ndarray
    """The whitened rows but for the outermost, where gradients are unreliable; shuffled."""
    curved: float
    """The share of the variance that can break a symmetry. Under any generator, the linear part of
    a map to vectors moves linearly."""


def fit_map(
    Z: np.ndarray,
    Y: np.ndarray,
    labels: np.ndarray,
    kind: str,
    blocks: np.ndarray,
    whitening: Whitening,
    max_iter: int,
    rng: np.random.Generator,
    verbose: bool,
) -> FittedMap:
    """``Y`` is the user's ``labels``, whitened or one-hot."""
    orders = [rng.permutation(blocks.max() + 1) for _ in range(_N_SPLITS)]
    halves = [half for order in orders for half in np.array_split(order, 2)]
    insides = [np.isin(blocks, half) for half in halves]
    axes = whitening.colour / whitening.spread[:, None]
    radii = (Z**2).sum(1)
    bulk = rng.permutation(np.flatnonzero(radii <= np.quantile(radii, _BULK)))

    curved = 1.0
    if kind == "vector":
        curved = float((Y - Polynomial(Z, Y, 1).predict(Z)).var(0).sum() / Y.var(0).sum())

    def assess(
        models: Sequence[Network | Polynomial], choice: Choice | None, targets: np.ndarray
    ) -> FittedMap:
        errors, variance = targets.copy(), float(targets.var(0).sum())
        for model, inside in zip(models, insides, strict=True):
            errors[~inside] -= model.predict(Z[~inside]) / _N_SPLITS
        explained = float(1 - (errors**2).sum(1).mean() / variance)
        residuals = HeldOutResiduals(Z[bulk], errors[bulk], blocks[bulk], axes, rng)
        return FittedMap(models, choice, explained, variance, residuals, Z[bulk], curved)

    versions: dict[float, Version] = {1: (Y, np.ones(len(Y)))}
    if kind == "scalar" and labels.shape[1] == 1 and ((labels > 0).all() or (labels < 0).all()):
        with np.errstate(all="ignore"):  # labels that span hundreds of decades overflow
            versions = {power: powered(labels, power) for power in POWERS}
        finite = {p: v for p, v in versions.items() if np.isfinite(v[0]).all() and v[1].all()}
        versions = finite if 1 in finite else finite | {1: (Y, np.ones(len(Y)))}
    fitted = None
    if kind != "class" and (choice := choose_polynomial(Z, versions, whitening, rng)):
        targets = versions[choice.power][0]
        polynomials = [
            Polynomial(Z[rows], targets[rows], choice.degree, choice.logarithms) for rows in insides
        ]
        fitted = assess(polynomials, choice, targets)
        # No network fits closer than its floor.
        closest = choice.exact or 1 - fitted.explained < NOISE_FLOOR
        if closest or (choice.settled and not fitted.residuals.smooth):
            return fitted

    networks = []
    for half in progress(halves, "Fitting y", verbose):
        check, train = np.isin(blocks, half[:2]), np.isin(blocks, half[2:])
        networks.append(Network(Z.shape[1], Y.shape[1], kind, rng))
        networks[-1].fit(Z[train], Y[train], Z[check], Y[check], max_iter)
    rival = assess(networks, None, Y)
    # Networks can miss altogether a map that is a small difference of large terms.
    return fitted if fitted and rival.explained < _MISSED < fitted.explained else rival
