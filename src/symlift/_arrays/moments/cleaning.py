"""What a raw recording needs before its moments mean anything.

A few stretches of the training rows show each channel's typical value and size, any number that
stands for "missing", how large an ordinary row can be, and any hum. The same cleaning then applies
to every row. It serves the fit alone: the rows that users get back are never changed.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

_ARTEFACT = 4.0  # times the length that 99% of rows stay below
_FILL = 20.0  # times the range of a channel's other values
_PROMINENCE = 10.0  # times the power at nearby frequencies
_SHORTEST = 64  # rows in which a spectral line can be told from a broad peak
_MOST_LINES = 8  # mains hum and its harmonics; more would be the signal's own


@dataclass(frozen=True)
class Cleaning:
    """``origin`` and ``scale`` have a value for each channel.

    ``fills`` are numbers that mark missing values. A row whose root mean square exceeds ``limit``
    is scaled down to it. ``lines`` are frequencies of hum, in cycles a row, and are removed in
    stretches of about ``window`` rows. ``memory`` is each channel's correlation with its value one
    row earlier. With an ``order``, the columns are first put in it.
    """

    origin: np.ndarray
    scale: np.ndarray
    fills: tuple[float, ...]
    limit: float
    lines: tuple[float, ...]
    window: int
    memory: np.ndarray
    order: np.ndarray | None = None

    @classmethod
    def learn(cls, stretches: Sequence[np.ndarray], dtype: np.dtype) -> Self:
        """From stretches of equally many consecutive rows."""
        rows = np.concatenate(stretches).astype(np.float64)
        fills = _fill_values(rows)
        rows[np.isin(rows, fills)] = np.nan
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            origin = np.nan_to_num(np.nanmedian(rows[:: len(rows) // 128 + 1], axis=0))
            rows -= origin
            present = np.maximum(np.isfinite(rows).sum(axis=0), 1)
            rows = np.nan_to_num(rows, copy=False)
            scale = _scale(rows, present)
            rows /= scale
            lengths = np.sqrt(np.mean(rows**2, axis=1))
        limit = _ARTEFACT * max(float(np.quantile(lengths, 0.99, method="lower")), 1)
        rows *= (limit / np.maximum(lengths, limit))[:, None]
        series = rows.reshape(len(stretches), -1, rows.shape[1])
        series -= series.mean(axis=1, keepdims=True)
        power = np.einsum("sni,sni->i", series, series)
        memory = np.einsum("sni,sni->i", series[:, 1:], series[:, :-1]) / np.maximum(power, 1e-300)
        # Moments are taken about a typical value, so that a large offset costs no precision.
        if ((scale > 1e9) | (scale < 1e-9)).any():
            dtype = np.dtype(np.float64)
        return cls(
            origin.astype(dtype), scale, fills, limit, _lines(series), series.shape[1], memory
        )

    def with_hum(self) -> Self:
        return replace(self, lines=())

    def apply(self, rows: np.ndarray, columns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Some columns of the rows about their origin, with NaN where a value is missing.

        Also says which rows were scaled down. That is decided from all the columns.
        """
        rows = rows if self.order is None else rows.take(self.order, axis=1)
        values = rows - self.origin
        for fill in self.fills:
            values[rows == fill] = np.nan
        weights = (self.scale**-2.0 / len(self.scale)).astype(values.dtype)
        energy = np.square(values) @ weights
        if (gaps := np.isnan(energy)).any():
            energy[gaps] = np.square(np.nan_to_num(values[gaps], posinf=np.inf)) @ weights
        large = np.flatnonzero((energy > self.limit**2) & np.isfinite(energy))
        values[large] *= (self.limit / np.sqrt(energy[large]))[:, None]
        if columns is not None:
            values = values.take(columns, axis=1)
        if self.lines:
            for part in np.array_split(values, max(1, len(values) // self.window)):
                _remove_lines(part, self.lines)
        return values, large


def canonical_order(rows: np.ndarray) -> np.ndarray:
    """An order of the columns that follows from their rises and falls, and so not from units."""
    with np.errstate(invalid="ignore"):
        rises = np.packbits(rows[1:] > rows[:-1], axis=0)
    return np.lexsort(rises[::-1])


def _scale(centred: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Each column's root mean square, its largest 1% held down unless they are all it has."""
    sizes = np.abs(centred)
    rank = min(int(0.99 * len(sizes)), max(len(sizes) - 2, 0))
    most = np.partition(sizes, rank, axis=0)[rank]
    np.minimum(sizes, np.where(most > 0, most, np.inf), out=sizes)
    scale = np.sqrt(np.einsum("ni,ni->i", sizes, sizes) / present)
    usable = np.isfinite(scale) & (scale > 0)
    return np.where(usable, scale, np.median(scale[usable]) if usable.any() else 1)


def _fill_values(rows: np.ndarray) -> tuple[float, ...]:
    """An extreme such as −9999 that recurs exactly, far from all else in its channels."""
    fills = []
    for extreme in (np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)):
        hits = rows == extreme
        if hits.sum() < 2 or hits.mean() > 0.5:
            continue
        struck = hits.any(axis=0)
        others = np.where(hits[:, struck], np.nan, rows[:, struck])
        low, high = np.fmin.reduce(others), np.fmax.reduce(others)
        gap = np.minimum(np.abs(extreme - low), np.abs(extreme - high))
        if np.mean((gap > _FILL * (high - low)) & (high > low)) > 0.5:
            fills.append(float(extreme))
    return tuple(fills)


def _lines(series: np.ndarray) -> tuple[float, ...]:
    """The frequencies of narrow peaks in the channels' mean spectrum, the strongest first."""
    length = series.shape[1]
    if length < _SHORTEST:
        return ()
    tapered = series[..., :: series.shape[2] // 512 + 1] * np.hanning(length)[:, None]
    power = np.mean(np.abs(np.fft.rfft(tapered, 2 * length, axis=1)) ** 2, axis=(0, 2))
    prominence = power / np.maximum(
        median_filter(power, 33, mode="mirror"), 1e-9 * power.max() or 1
    )
    peaks = np.flatnonzero((prominence > _PROMINENCE) & (power == maximum_filter1d(power, 9)))
    peaks = peaks[peaks > 8]  # slower peaks are drift
    return tuple((peaks[np.argsort(-power[peaks])][:_MOST_LINES] / (2 * length)).tolist())


def _remove_lines(values: np.ndarray, lines: Sequence[float]) -> None:
    """Subtract sinusoids whose amplitude and phase may drift, from long enough stretches."""
    lines = lines[: len(values) // 24]
    if not lines:
        return
    phases = 2 * np.pi * np.outer(np.arange(len(values)), lines)
    envelopes = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), 2)
    waves = np.hstack([np.cos(phases), np.sin(phases)])
    design = (waves[:, :, None] * envelopes[:, None]).reshape(len(values), -1)
    design = np.hstack([design, envelopes[:, :1]]).astype(values.dtype)
    inverse = np.linalg.pinv(design, rcond=1e-4)[:-1]
    gaps = np.isnan(values)
    filled, hum = np.where(gaps, 0, values), 0
    for _ in range(4 if gaps.any() else 1):
        hum = design[:, :-1] @ (inverse @ (filled + gaps * hum))
    values -= hum
