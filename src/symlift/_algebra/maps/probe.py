"""Symmetries of a map g from x to y.

A generator A is a symmetry if ∇g(x)·Ax = 0 for every x, or for vector labels if that derivative
equals B·g(x) for some matrix B. Networks fitted to opposite halves of the rows stand in for g:
their mean is the estimate, and half their difference is a draw of its error.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from symlift._algebra.lie.structure import flat
from symlift._algebra.maps.network import Network
from symlift._algebra.spectrum import GeneratorTest, Spectrum
from symlift._algebra.whitening import homogeneous, move
from symlift._core.progress import progress

_N_SPLITS = 3
_MARGIN = 4  # both halves share some bias, which their difference does not show
_GAP = 3
_RESOLUTION = 0.1
_EXACT = 1e-5
_CONDITIONS = 12_000
_BULK = 0.9


class MapProbe:
    """``Y`` is centred and scaled, or one-hot. ``origin`` is where its own zero lies, if B may not
    translate it. ``offset`` is the whitened mean, or None where translations are allowed."""

    orthogonal = False

    def __init__(
        self,
        Z: np.ndarray,
        Y: np.ndarray,
        kind: str,
        origin: np.ndarray | None,
        blocks: np.ndarray,
        offset: np.ndarray | None,
        max_iter: int,
        rng: np.random.Generator,
        verbose: bool,
    ) -> None:
        self._kind, self._origin, rank = kind, origin, Z.shape[1]
        self.candidates = _candidates(rank, offset)
        self._networks, held_out = [], np.zeros(Y.shape)
        orders = [rng.permutation(blocks.max() + 1) for _ in range(_N_SPLITS)]
        halves = [half for order in orders for half in np.array_split(order, 2)]
        for half in progress(halves, "Fitting y", verbose):
            check, inside = np.isin(blocks, half[:2]), np.isin(blocks, half)
            network = Network(rank, Y.shape[1], kind, rng)
            network.fit(Z[inside & ~check], Y[inside & ~check], Z[check], Y[check], max_iter)
            held_out[~inside] += network.predict(Z[~inside]) / _N_SPLITS
            self._networks.append(network)

        # Gradients are unreliable at the edge of the data.
        radii = (Z**2).sum(1)
        self._reach = np.quantile(radii, _BULK)
        bulk = rng.permutation(np.flatnonzero(radii <= self._reach))
        self.explained = float(1 - ((Y - held_out) ** 2).sum() / ((Y - Y.mean(0)) ** 2).sum())
        self._missed = _missed_share(Z, Y, held_out, blocks, bulk)
        self._Z = Z[bulk[: max(_CONDITIONS // Y.shape[1], 2 * len(self.candidates))]]
        self._values = _mean_and_errors([net.predict(self._Z) for net in self._networks])
        self._slopes = _mean_and_errors([net.jacobian(self._Z) for net in self._networks])

    def spectrum(self) -> Spectrum:
        residual, *errors = self._residuals(self.candidates)
        return Spectrum(residual, errors, self._metric(self.candidates), _bound, _EXACT / _MARGIN)

    def doubt(self, spectrum: Spectrum, k: int) -> str | None:
        if k < len(spectrum.values) and spectrum.values[k] < _GAP * spectrum.threshold(k):
            return self.flaw() or "no gap parts the generators that pass the test from the rest"
        return self.flaw() or self._blurred(spectrum.threshold(k))

    def test(self, generator: np.ndarray) -> GeneratorTest:
        scale = self._metric(generator[None]).item()
        violation, *draws = ((rows**2).sum() / scale for rows in self._residuals(generator[None]))
        threshold, noise = _bound(np.array(draws)), np.mean(draws) + _EXACT / _MARGIN
        status = "inconclusive" if self.flaw() or self._blurred(threshold) else "holds"
        status = "violated" if violation > threshold and not self.flaw() else status
        return GeneratorTest(status, float(violation / noise), float(threshold / noise))

    def mismatch(self, element: np.ndarray) -> float:
        """The change in the fitted map, over the error of the fit."""
        moved = move(element, self._Z)
        near = (moved**2).sum(1) <= self._reach
        if near.sum() < 50:
            return np.nan
        after = _mean_and_errors([network.predict(moved[near]) for network in self._networks])
        before = self._values[:, near]
        if self._kind == "vector":
            sources = self._sources()[:, near]
            before = sources @ np.linalg.lstsq(sources[0], after[0] - before[0])[0] + before
        change, *errors = ((after - before) ** 2).mean((1, 2))
        return float(change / (np.mean(errors) + _EXACT))

    def output_generators(self, generators: np.ndarray) -> np.ndarray:
        """For vector labels, the B that goes with each generator, acting on ``Y``."""
        dual = np.linalg.pinv(self._sources()[0])
        fitted = np.einsum("sn,nok->kos", dual, self._rates(generators)[0])
        if self._origin is None:
            return homogeneous(fitted[..., :-1], fitted[..., -1])
        return homogeneous(fitted, -fitted @ self._origin)

    def _rates(self, generators: np.ndarray) -> np.ndarray:
        """∇g·Az, and its errors: ``(1 + splits, rows, outputs, generators)``."""
        rows = np.c_[self._Z, np.ones(len(self._Z))]
        fields = flat(generators[:, :-1]).T
        outer = (np.einsum("noi,nj->noij", slopes, rows) for slopes in self._slopes)
        return np.stack([each.reshape(*each.shape[:2], -1) @ fields for each in outer])

    def _sources(self) -> np.ndarray:
        """What B multiplies, and its errors."""
        is_mean = (np.arange(len(self._values)) == 0)[:, None, None]
        if self._origin is None:
            return np.dstack([self._values, is_mean * np.ones((len(self._Z), 1))])
        return self._values - is_mean * self._origin

    def _residuals(self, generators: np.ndarray) -> np.ndarray:
        rates = self._rates(generators).reshape(len(self._values), len(self._Z), -1)
        if self._kind == "vector":
            sources = self._sources()
            rates -= sources @ (np.linalg.pinv(sources[0]) @ rates[0])
        return rates.reshape(len(rates), -1, len(generators))

    def _metric(self, generators: np.ndarray) -> np.ndarray:
        """Σ |∇g|² |Az|² / rank: the squared residual of a field unrelated to g."""
        rows = np.c_[self._Z, np.ones(len(self._Z))]
        weights = (self._slopes[0] ** 2).sum((1, 2)) / self._Z.shape[1] + 1e-30
        return flat(generators @ (rows.T * weights @ rows)) @ flat(generators).T

    def flaw(self) -> str | None:
        if self.explained < 0.02:
            return "y could not be predicted from X"
        if self._missed > 0.02 * self.explained:
            return "y has structure that the fitted map misses"
        return None

    def _blurred(self, threshold: float) -> str | None:
        too_rough = "the map is fitted too roughly for a plain asymmetry to show"
        return too_rough if threshold > _RESOLUTION else None


def _candidates(rank: int, offset: np.ndarray | None) -> np.ndarray:
    """A basis of all affine fields, or of those that vanish at z = −offset, orthonormal in both."""
    fields = np.eye(rank + 1)
    if offset is not None:
        fields = np.linalg.qr(np.vstack([np.eye(rank), offset]))[0].T
    return np.einsum("ai,bj->abij", np.eye(rank, rank + 1), fields).reshape(-1, rank + 1, rank + 1)


def _mean_and_errors(fits: list[np.ndarray]) -> np.ndarray:
    stack = np.stack(fits)
    return np.concatenate([stack.mean(0, keepdims=True), (stack[::2] - stack[1::2]) / 2])


def _bound(draws: np.ndarray) -> float:
    return float(_MARGIN * draws.mean() + _EXACT)


def _missed_share(
    Z: np.ndarray, Y: np.ndarray, fitted: np.ndarray, blocks: np.ndarray, rows: np.ndarray
) -> float:
    """A lower bound on the share of y's variance that is smooth in x and yet not fitted.

    Noise leaves the residuals of neighbouring rows uncorrelated; missed structure does not.
    """
    left, right = rows[blocks[rows] % 2 == 0][:4000], rows[blocks[rows] % 2 == 1]
    nearest = NearestNeighbors(n_neighbors=1).fit(Z[right]).kneighbors(Z[left])[1][:, 0]
    residuals = Y - fitted
    products = (residuals[left] * residuals[right[nearest]]).sum(1) / Y.var(0).sum()
    return float(products.mean() - 3 * products.std() / np.sqrt(len(products)))
