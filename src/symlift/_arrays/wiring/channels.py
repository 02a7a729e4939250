"""What is wrong with single channels, wherever they belong: their signal, sign, gain and timing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.spatial.distance import cdist

from symlift._arrays.moments.channels import clear_polarity, set_aside
from symlift._arrays.moments.similarity import NOISY, disattenuation, typical_link, unexplained
from symlift._arrays.moments.spectra import Spectra, evened
from symlift._arrays.wiring.evidence import sharpened, student_ratio
from symlift._arrays.wiring.faults import Wiring

_NEIGHBOURS = 3  # enough for a majority when one of them is bad too
_WRONG_GAIN = 3.0  # the least ratio to its neighbours, in most octaves, that is named
_POLARITY_WEIGHT = 1.5  # of the log likelihood ratio; calibrated as that of a move is
_PROBED = 32  # frames from which gains and delays are measured


def related(spectra: Spectra, coherences: np.ndarray) -> np.ndarray:
    """Which channels are more coherent with another, in some octave, than chance would make them.

    Of n independent values, a squared coherence exceeds x with probability (1 − x)ⁿ⁻¹. Tapering and
    overlap leave about half of the coefficients independent.
    """
    d = coherences.shape[1]
    counts = np.array(
        [(band.stop - band.start) * len(spectra.starts) / 2 for band in spectra.bands]
    )
    chance = 1 - (0.05 / d / len(counts)) ** (1 / np.maximum(counts - 1, 0.1))
    best = np.array([(np.abs(each) - np.eye(d)).max(axis=1) for each in coherences])
    return np.any(best**2 > chance[:, None], axis=0)


def unusable(
    spectra: Spectra, coherences: np.ndarray, labels: Sequence[str], absent: dict[int, str]
) -> dict[int, str]:
    """Why each channel that says nothing about its own place is left out, besides the absent."""
    active = spectra.coefficients[:, 1:].any(axis=1).mean(axis=0)
    varies = active > np.median(active) / 2
    reasons = dict.fromkeys(np.flatnonzero(~varies).tolist(), "dead") | absent
    varies[list(absent)] = False
    correlations = coherences.real.mean(axis=0) * np.outer(varies, varies)
    np.fill_diagonal(correlations, 0)
    copies = set_aside(correlations, varies.astype(float), np.ones(len(varies)))
    for channel, (_, twin) in copies.items():
        if twin is not None:  # the data do not say which of the two is at its own site
            reasons[channel] = f"bridged to, or a copy of {labels[twin]}"
            reasons.setdefault(twin, f"bridged to, or a copy of {labels[channel]}")
    linked = related(spectra, coherences)
    if linked[varies].sum() > 0.75 * varies.sum():
        reasons |= dict.fromkeys(np.flatnonzero(varies & ~linked).tolist(), "noise")
    return reasons


def noisy(correlations: np.ndarray, live: np.ndarray) -> list[int]:
    """The channels that the others predict far less well than is usual."""
    shares = unexplained(correlations[np.ix_(live, live)] - np.eye(live.sum()))
    return np.flatnonzero(live)[disattenuation(shares) > NOISY].tolist()


def nearest_columns(points: np.ndarray, live: np.ndarray) -> np.ndarray:
    """For each column at ``points``, the nearest live ones at other sites."""
    distances = np.nan_to_num(cdist(points, points))
    distances = np.where(live & (distances > 0), distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]


def delays(spectra: Spectra, neighbours: np.ndarray, live: np.ndarray) -> np.ndarray:
    """The rows by which a channel lags all its neighbours, in an array that is otherwise in step.

    Lags are the peaks of whitened cross-correlations (Knapp and Carter, "The generalized
    correlation method for estimation of time delay", 1976). A wave makes them differ in sign.
    """
    values, length = _probe(spectra).copy(), spectra.length
    for band in spectra.bands:
        values[:, band] = evened(values[:, band].reshape(-1, len(live))).reshape(
            len(values), -1, len(live)
        )
    # Each octave counts alike, and each frequency by how far neighbours usually agree in it.
    cross = np.array([np.mean(values * values[..., k].conj(), axis=0) for k in neighbours.T])
    agreement = np.maximum(np.median(cross.real[..., live], axis=(0, 2)), 0)
    weights = agreement / np.sqrt(np.arange(len(agreement)) + 1)
    weights[0] = 0
    curves = np.abs(fft.irfft(cross * weights[:, None], length, axis=1))
    lags = (curves.argmax(axis=1) + length // 2) % length - length // 2
    lag, peak = np.median(lags, axis=0).astype(int), np.median(curves.max(axis=1), axis=0)
    shared = np.all(np.abs(lags - lag) <= np.abs(lag) / 4, axis=0)
    clear = (peak > 1.2 * np.median(curves[:, 0], axis=0)) & (peak > np.median(peak[live]) / 2)
    return lag * (shared & clear & live) * (np.mean(lags[:, live] == 0) > 0.6)


def gains(spectra: Spectra, neighbours: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Each channel's gain over its neighbours', if that stands out in most octaves, or else 1."""
    sizes = np.abs(_probe(spectra))
    levels = np.array([np.median(sizes[:, band], axis=(0, 1)) for band in spectra.bands])
    levels = np.log(np.maximum(levels, 1e-30)) + np.log(spectra.scale)
    excess = levels[:, :, None] - levels[:, neighbours]
    typical = np.median(excess, axis=(0, 2))
    least = np.quantile(np.min(excess * np.sign(typical)[:, None], axis=2), 0.25, axis=0)
    scatter = 1.48 * np.median(np.abs(typical[live]))
    wrong = live & (least > np.log(_WRONG_GAIN)) & (np.abs(typical) > 4 * scatter)
    return np.exp(typical * wrong)


def likely_signs(coherences: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Signs that make each channel's strongest links positive: a guess that needs no map."""
    similarity = sharpened(coherences.real.mean(axis=0), live)[np.ix_(live, live)]
    signs = np.ones(len(live), int)
    signs[live] = clear_polarity(similarity / typical_link(similarity))
    return signs


@dataclass(frozen=True)
class Inversion:
    """The repair that turns over some ``channels``: one, or a run of columns."""

    channels: tuple[int, ...]
    kind = "inverted"

    def wiring(self, d: int) -> Wiring:
        return Wiring(np.arange(d), np.where(np.isin(np.arange(d), self.channels), -1, 1))

    def surprise(self, d: int) -> float:
        return float(np.log(d) * min(len(self.channels), 2))


class Polarity:
    """The model of the signs alone, from the raw correlations between neighbours on the map.

    A channel is inverted if it opposes its neighbours as strongly as the others follow theirs. It
    must do so in the sharpened correlations too, or one large source could be the cause.
    Where neighbours need not agree, as with gradiometers, nothing can be claimed. An array is
    ``mixed`` if sensors of several kinds share its sites, and many of those may oppose by nature.
    """

    def __init__(
        self,
        correlations: np.ndarray,
        due: np.ndarray,
        live: np.ndarray,
        suspects: np.ndarray,
        mixed: bool,
    ) -> None:
        self._mixed = mixed
        links = np.maximum(due, 0) * np.outer(live, live)
        self._partners = np.argsort(-links, axis=1, kind="stable")[:, : 4 * _NEIGHBOURS]
        views = np.arctanh(np.clip(correlations, -0.95, 0.95)), sharpened(correlations, live)
        links, *self._views = (np.take_along_axis(m, self._partners, 1) for m in (links, *views))
        least = np.minimum(links[:, 0] / 2, links[:, :_NEIGHBOURS].min(axis=1))
        self._links = np.where(links >= 0.99 * least[:, None], links, 0)
        self._live = live & self._links.any(axis=1)
        columns = np.flatnonzero(suspects & self._live)
        # A region may oppose the rest by nature, as across a dipole. Only a connector is suspect.
        runs = np.split(columns, np.flatnonzero(np.diff(np.cumsum(self._live)[columns]) > 1) + 1)
        self._groups = [run for run in runs if len(run) > 1]

    def proposals(self, wiring: Wiring) -> list[Inversion]:
        agreements = self._agreements(self._views[0], wiring)
        worst = np.flatnonzero(self._live)[np.argsort(agreements)[:8]]
        return [Inversion(tuple(each.tolist())) for each in [*worst[:, None], *self._groups]]

    def gains(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        """The lesser in size of the two views' gains, or 0 if they disagree."""
        raw, sharp = (
            np.array([self._gain(view, wiring, change) for change in changes])
            for view in self._views
        )
        return _POLARITY_WEIGHT * np.median([raw, 2 * sharp, 0 * raw], axis=0)

    def _gain(self, view: np.ndarray, wiring: Wiring, change: Wiring) -> float:
        options = [wiring] if self._mixed else [wiring, wiring.then(change)]
        agreements = max((self._agreements(view, each) for each in options), key=np.sum)
        if not len(agreements):
            return 0.0
        usual = max(float(np.median(agreements)), 0)
        deviations = np.abs(agreements - usual)
        scatter = np.quantile(deviations, 0.9) if self._mixed else 1.48 * np.median(deviations)
        # However alike the channels are, a fifth of their agreement may be lost to a local source.
        scatter = np.hypot(scatter, usual / 5) + 1e-9
        links = self._links * (change.signs[:, None] < change.signs[self._partners])
        across = np.vdot(links, self._signed(view, wiring)) / (links.sum() + 1e-12)
        return float(student_ratio(-across / scatter, usual / scatter))

    def _signed(self, view: np.ndarray, wiring: Wiring) -> np.ndarray:
        return view * wiring.signs[:, None] * wiring.signs[self._partners]

    def _agreements(self, view: np.ndarray, wiring: Wiring) -> np.ndarray:
        sums = np.sum(self._links * self._signed(view, wiring), axis=1)
        return sums[self._live] / self._links.sum(axis=1)[self._live]


def _probe(spectra: Spectra) -> np.ndarray:
    return spectra.coefficients[:: -(-len(spectra.starts) // _PROBED)]
