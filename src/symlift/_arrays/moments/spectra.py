"""A recording as short-time spectra, and the coherence between its channels in each octave.

Which frequencies hold the geometry depends on the array: a few hundred hertz for microphones, the
slowest waves for a helmet. So the octaves are kept apart, for the check to weigh.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from symlift._arrays.moments.cleaning import Cleaning
from symlift._core.data.streaming import Span, map_rows, require_finite
from symlift._core.errors import InputError
from symlift._core.progress import progress

_MOST_VALUES = 2**25  # samples that are transformed, which then take 128 MB
_BURST = 10.0  # times a channel's usual share of a frame's power, which noise hardly reaches
_MOST_FRAMES = 256  # more would sharpen the coherences far beyond any model of them
_LONGEST_FRAME = 1024  # rows, which give nine octaves


@dataclass(frozen=True)
class Reader:
    """Reads stretches of a recording about each channel's typical value, with gaps bridged."""

    X: Any
    names: Sequence[str] | None
    cleaning: Cleaning
    rectified: bool = False

    @classmethod
    def of(cls, X: Any, names: Sequence[str] | None) -> Self:
        length = int(np.clip(X.shape[0] // 8, 1, 64))
        starts = np.linspace(0, X.shape[0] - length, 16).astype(int).tolist()
        probes = map_rows(partial(_checked, names), X, [(row, row + length) for row in starts])
        return cls(X, names, Cleaning.learn(list(probes), np.dtype(np.float64)))

    def read(self, spans: Sequence[Span]) -> Iterator[np.ndarray]:
        """The stretches in turn, in units of the cleaning's scale."""
        stretches = map_rows(partial(_standardised, self.cleaning, self.names), self.X, spans)
        return map(np.abs, stretches) if self.rectified else stretches

    def excerpt(self, span: Span, band: tuple[float, float]) -> tuple[int, np.ndarray]:
        """The first row and the values of some dozens of cycles of ``band``, from mid-``span``."""
        length = min(int(np.clip(16 / np.mean(band), 160, 600)), span[1] - span[0])
        start = (span[0] + span[1] - length) // 2
        (rows,) = self.read([(start, start + length)])
        cosines, frequencies = fft.dct(rows, axis=0), np.arange(length) / (2 * length)
        sizes = np.linalg.norm(cosines, axis=1) + 1e-30
        cosines *= np.minimum(1.5 * median_filter(sizes, 15) / sizes, 1)[:, None]  # tames hum
        cosines[(frequencies <= band[0]) | (frequencies > band[1])] = 0
        return start, fft.idct(cosines, axis=0).astype(np.float32)


@dataclass(frozen=True)
class Spectra:
    """``coefficients[frame, frequency, channel]`` of the ``length`` rows from each of ``starts``.

    Frames overlap by half or, in a long recording, lie evenly spaced all through it. In place of
    frequency zero stands the frame's mean. ``scale`` has each channel's unit.
    """

    coefficients: np.ndarray
    starts: np.ndarray
    length: int
    scale: np.ndarray

    @classmethod
    def of(cls, reader: Reader, verbose: bool = False) -> Self:
        n, d = reader.X.shape
        longest = min(_LONGEST_FRAME, 2 ** int(np.log2(_MOST_VALUES / 64 / d)))
        length = min(n, int(np.clip(2 ** round(np.log2(n / 16)), 16, longest)))
        count = min(2 * (n - length) // length + 1, _MOST_FRAMES, _MOST_VALUES // (length * d))
        starts = np.linspace(0, n - length, count).astype(int)
        taper = np.hanning(length + 2)[1:-1, None].astype(np.float32)
        coefficients = np.empty((count, length // 2 + 1, d), np.complex64)
        frames = reader.read([(row, row + length) for row in starts.tolist()])
        for k, rows in zip(progress(range(count), "Reading samples", verbose), frames, strict=True):
            mean = rows.mean(axis=0)
            coefficients[k] = fft.rfft((rows - mean).astype(np.float32) * taper, axis=0)
            coefficients[k, 0] = mean * length / 2
        return cls(coefficients, starts, length, reader.cleaning.scale)

    @property
    def n_rows(self) -> int:
        return int(np.minimum(np.diff(self.starts), self.length).sum() + self.length)

    @property
    def bands(self) -> list[slice]:
        """The frequencies of each octave, the slowest first."""
        octaves = range(1, max(int(np.log2(self.length)) - 1, 1))
        edges = [0, *(2**k for k in octaves), self.coefficients.shape[1]]
        return [slice(low, high) for low, high in pairwise(edges)]

    def frequencies(self, octaves: np.ndarray, rate: float) -> tuple[float, float]:
        """The band that holds the middle two thirds of the weights of the ``octaves``."""
        low, high = np.searchsorted(np.cumsum(octaves), [1 / 6, 5 / 6])
        edges = self.bands[low].start, min(self.bands[high].stop, self.length / 2)
        return edges[0] * rate / self.length, edges[1] * rate / self.length

    def advanced(self, lags: np.ndarray) -> Self:
        """With each channel moved earlier by its number of rows."""
        turns = np.outer(np.arange(self.coefficients.shape[1]), lags) / self.length
        phases = np.exp(2j * np.pi * turns).astype(np.complex64)
        return replace(self, coefficients=self.coefficients * phases)

    def take(self, frames: np.ndarray | slice) -> Self:
        return replace(self, coefficients=self.coefficients[frames], starts=self.starts[frames])

    def band(self, band: slice) -> np.ndarray:
        """A copy of one octave's coefficients, a row for each frame and frequency.

        A burst in a few channels, such as the step when a lead is moved, is scaled down.
        """
        values = self.coefficients[:, band].copy()
        if band.start == 0:  # changes between the frames' means, so that drift does not count
            values[:, 0] = np.gradient(values[:, 0], axis=0) if len(values) > 1 else 0
        power = np.mean(np.square(np.abs(values)), axis=1)
        power *= _reciprocal(np.median(power, axis=0))
        power *= _reciprocal(np.median(power, axis=1, keepdims=True))
        values /= np.sqrt(np.where(power > _BURST, power, 1))[:, None]
        return values.reshape(-1, values.shape[2])

    def coherences(self) -> np.ndarray:
        """The complex coherence between each two channels, in each octave."""
        return np.array([coherence(self.band(band)) for band in self.bands])


def coherence(values: np.ndarray) -> np.ndarray:
    values = evened(values)
    result = values.T @ values.conj() / np.float32(len(values))
    np.fill_diagonal(result, 1)
    return result


def evened(values: np.ndarray) -> np.ndarray:
    """Scale the rows and the columns of ``values``, in place, to a mean square of one.

    Every moment and frequency then counts alike, so that neither hum nor an artefact outweighs the
    rest. This is the spatial sign covariance (Visuri, Koivunen and Oja, "Sign and rank covariance
    matrices", 2000).
    """
    power = np.square(np.abs(values), dtype=np.float64)
    rows = np.ones(len(power))
    for _ in range(3):
        columns = _reciprocal(rows @ power / len(power))
        rows = _reciprocal(power @ columns / power.shape[1])
    values *= np.sqrt(_reciprocal(rows @ power / len(power))).astype(np.float32)
    values *= np.sqrt(rows).astype(np.float32)[:, None]
    return values


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-24)


def _checked(names: Sequence[str] | None, rows: np.ndarray, first: int) -> np.ndarray:
    require_finite(rows, first, names, allow_missing=True)
    return np.array(rows)


def _standardised(
    cleaning: Cleaning, names: Sequence[str] | None, rows: np.ndarray, first: int
) -> np.ndarray:
    values = (rows - cleaning.origin) / cleaning.scale
    for fill in cleaning.fills:
        values[rows == fill] = np.nan
    if np.abs(values).max() < 1e15:  # false for NaN too
        return values
    require_finite(rows, first, names, allow_missing=True)
    if (huge := np.abs(values) >= 1e15).any():
        row, column = np.argwhere(huge)[0]
        raise InputError(
            f"Column {column} holds a value too large to square, in row {first + row}. Rescale it, "
            "or remove values that mark missing data."
        )
    for column in values.T:
        present = np.flatnonzero(~np.isnan(column))
        column[:] = np.interp(range(len(column)), present, column[present]) if len(present) else 0
    return values
