"""Each recording reduced, once and on its own, to what can be compared with other recordings.

Everything is measured in octaves of absolute frequency, so that recordings of other lengths and
sampling rates have bands in common. Correlations are compared through their matrix logarithm
(V. Arsigny et al., "Log-Euclidean metrics for fast and simple calculus on diffusion tensors",
2006), which stresses what near channels share over what all of them do.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import fft

from symlift._arrays.inputs.recording import Channels, Recording
from symlift._arrays.moments.spectra import Reader, Spectra
from symlift._arrays.wiring.changes import Segments, find_change, rows_of
from symlift._arrays.wiring.channels import unusable
from symlift._arrays.wiring.search import Explanation
from symlift._core.data.streaming import Span
from symlift._core.errors import InputError

FEWEST_CHANNELS = 3  # two channels have one correlation, which a swap leaves as it is
MOST_CHANNELS = 1024  # a summary grows with the square of their number, to 20 MB
STRETCH = 128  # rows that stay together in an excerpt; the shortest recording has one stretch
_RIDGE = 0.07  # added to the eigenvalues of a correlation matrix; 0.03 to 0.2 serve alike
_SHAPED = 2**13  # rows from which the shape of the waves is measured


@dataclass(frozen=True)
class Bands:
    """What ``d`` channels show in each octave. Entries are zero for a channel that is set aside.

    ``pairs`` is the logarithm of each band's correlation matrix. ``powers``
    has each channel's log power, and ``skews``, of shape (bands, 2, d), its third moments.
    """

    pairs: np.ndarray
    powers: np.ndarray
    skews: np.ndarray


@dataclass(frozen=True)
class Passage:
    """The rows in which a recording seems to be wired otherwise than in its longer part."""

    spans: list[Span]
    explanation: Explanation
    bands: Bands


@dataclass(frozen=True)
class Summary:
    """One recording of ``length`` rows, of which ``n_rows`` were read, outside its ``passage``.

    Band ``k`` starts at ``2 ** octaves[k]`` hertz or, without a ``rate``, cycles a row. The
    ``excerpt`` is a few standardised stretches, of shape (stretches, rows, channels).
    """

    channels: Channels
    positions: np.ndarray | None
    rate: float | None
    length: int
    n_rows: int
    aside: dict[int, str]
    octaves: np.ndarray
    bands: Bands
    excerpt: np.ndarray
    passage: Passage | None

    @property
    def names(self) -> list[str] | None:
        return self.channels.names

    @property
    def n_channels(self) -> int:
        return len(self.channels)

    @property
    def live(self) -> np.ndarray:
        return ~np.isin(np.arange(self.n_channels), list(self.aside))


def summarise(recording: Recording, positions: np.ndarray | None, n_stretches: int) -> Summary:
    """Summarise an opened recording, with an excerpt of up to ``n_stretches`` stretches."""
    (n, d), names = recording.samples.values.shape, recording.channels.names
    if n < STRETCH or not FEWEST_CHANNELS <= d <= MOST_CHANNELS:
        raise InputError(
            f"To be compared with others, a recording needs at least {STRETCH} rows, and from "
            f"{FEWEST_CHANNELS} to {MOST_CHANNELS} columns; this one has the shape {(n, d)}."
        )
    if twice := [name for name, count in Counter(names or []).items() if count > 1]:
        raise InputError(f"Two channels are called {twice[0]!r}. Rename one of them.")
    reader = Reader.of(recording.samples.values, names)
    spectra, marked = Spectra.of(reader), dict.fromkeys(recording.bad, "marked bad")
    aside = unusable(spectra, spectra.coherences(), names or list(map(str, range(d))), marked)
    live = ~np.isin(np.arange(d), list(aside))
    if live.sum() < FEWEST_CHANNELS:
        raise InputError(f"Only {live.sum()} of the {d} channels carry a signal of their own.")

    windows = Segments(spectra, np.ones(len(spectra.bands)) / len(spectra.bands), live)
    octaves, edges = _octaves(spectra.length, recording.rate or 1.0)
    steady, passage = spectra, None
    if (change := find_change(windows)) and len(change.wiring.changed):
        spans, steady = rows_of(change, spectra, reader, windows), spectra.take(~change.frames)
        passage = Passage(
            spans, change.explanation, _bands(spectra.take(change.frames), edges, live)
        )
    return Summary(
        recording.channels,
        positions,
        recording.rate,
        length=n,
        n_rows=spectra.n_rows,
        aside=aside,
        octaves=octaves,
        bands=_bands(steady, edges, live),
        excerpt=_excerpt(reader, passage.spans if passage else [], n_stretches) * live,
        passage=passage,
    )


def _bands(spectra: Spectra, edges: np.ndarray, live: np.ndarray) -> Bands:
    coefficients, sizes = _whitened(spectra.coefficients[..., live])
    probed, d = coefficients[:: -(-len(coefficients) * spectra.length // _SHAPED)], len(live)
    pairs = np.zeros((len(edges), d, d), np.float16)
    powers, skews = np.zeros((len(edges), d)), np.zeros((len(edges), 2, d))
    for k, (low, high) in enumerate(edges):
        pairs[k][np.ix_(live, live)], power = _band(coefficients[:, low:high])
        powers[k, live] = np.log(power) + 2 * np.log(sizes * spectra.scale[live])
        skews[k][:, live] = _third_moments(probed[:, : 2 * high], low)
    return Bands(pairs, powers, skews)


def _whitened(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With all frequencies and channels alike in power, and each channel's size before that.

    No line, such as the mains, then outweighs the rest of its band.
    """
    power = np.mean(np.abs(coefficients) ** 2, axis=0, dtype=float) + np.finfo(np.float32).tiny
    sizes = np.exp(np.log(power).mean(axis=0) / 2)
    typical = np.median(power / sizes**2, axis=1, keepdims=True)
    return coefficients / (sizes * np.sqrt(typical)).astype(np.float32), sizes


def _octaves(length: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The octaves that a frame resolves, and the range of each one's frequency bins."""
    octaves = np.arange(np.floor(np.log2(rate / length)), np.log2(rate)).astype(int)
    edges = np.ceil(2.0 ** (octaves[:, None] + np.arange(2)) * length / rate).astype(int)
    # An octave needs a bin of its own, and half of it must lie below Nyquist's limit.
    kept = (edges[:, 0] < edges[:, 1]) & (1.5 * edges[:, 0] <= length / 2)
    return octaves[kept], edges[kept]


def _band(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of the correlations, and each channel's power.

    Loud moments are scaled down, so that an artefact does not stand for the whole recording.
    """
    cells = coefficients.reshape(-1, coefficients.shape[2])
    cells = cells / np.sqrt(1 + np.mean(np.abs(cells) ** 2, axis=1, keepdims=True))
    parts = np.concatenate([cells.real, cells.imag])
    covariance = (parts.T @ parts).astype(float) / len(cells)
    power = np.maximum(covariance.diagonal(), np.finfo(np.float32).tiny)
    correlations = covariance / np.sqrt(np.outer(power, power))
    return of_matrices(np.log, correlations + _RIDGE * np.eye(len(power))), power


def of_matrices(function: np.ufunc, matrices: np.ndarray) -> np.ndarray:
    """A function of symmetric matrices, through their eigenvalues."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


def _third_moments(coefficients: np.ndarray, low: int) -> np.ndarray:
    """Skewness and asymmetry of the waves from bin ``low`` up; both change sign with a channel.

    See S. Elgar, "Relationships involving third moments and bispectra of a harmonic process", 1987.
    """
    passed = coefficients * (np.arange(coefficients.shape[1]) >= low)[:, None]
    analytic = fft.ifft(passed, n=fft.next_fast_len(2 * passed.shape[1]), axis=1)
    power = analytic.real**2 + analytic.imag**2
    moment = np.mean(analytic * power, axis=(0, 1), dtype=complex)
    moment /= np.mean(power * np.sqrt(power), (0, 1), float) + np.finfo(np.float32).tiny
    return np.array([moment.real, moment.imag])


def _excerpt(reader: Reader, avoided: list[Span], count: int) -> np.ndarray:
    """Evenly spaced stretches outside the ``avoided`` rows, as (stretches, rows, channels)."""
    starts = np.arange(0, reader.X.shape[0] - STRETCH + 1, STRETCH)
    for first, last in avoided:
        clear = (starts + STRETCH <= first) | (starts >= last)
        starts = starts[clear] if clear.any() else starts
    starts = starts[:: -(-len(starts) // count)].tolist()
    rows = np.array(list(reader.read([(start, start + STRETCH) for start in starts])))
    rows -= rows.mean(axis=1, keepdims=True)
    sizes = rows.std(axis=(0, 1))
    return (rows / np.where(sizes > 0, sizes, 1)).astype(np.float16)
