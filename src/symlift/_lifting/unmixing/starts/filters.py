"""From ordered filters to sites.

Independent components of a filtered signal are its innovations, W = D·R, with D a short filter and
R the rotation that is sought. W·Wᵀ gives the gain of D at each frequency, but not its phase. The
phases of the shortest filters with that gain are tried: causal in either direction, and for
steps, plain differences.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import toeplitz

from symlift._core.linalg import polar
from symlift._lifting.unmixing.starts.ordering import stray_rows
from symlift._lifting.whitening.samples import WhitenedSamples


def deconvolutions(whitened: WhitenedSamples, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Rotations onto sites of a line, of which the ordered ``rows`` could be the innovations."""
    filters = rows / np.sqrt(whitened.variances)
    overlaps = filters[1:] @ filters[1:].T
    causal = toeplitz(np.append(_minimum_phase(overlaps), 0), np.zeros(whitened.size))
    yield polar(causal.T @ filters)
    yield polar(causal.T @ filters[::-1])
    if stray_rows(whitened, rows) == [0]:
        # The filter misses one wave entirely, so its zero must lie exactly on the unit circle. One
        # just inside would put that wave at an end of the line.
        step = -np.sign(overlaps.diagonal(1).sum()) or 1
        differences = np.eye(whitened.size) - step * np.eye(whitened.size, k=-1)
        for sign in (1, -1):
            differences[0] = sign * step ** np.arange(whitened.size)
            yield polar(differences.T @ filters)


def _minimum_phase(overlaps: np.ndarray) -> np.ndarray:
    """The causal filter whose shifts have these inner products, by way of its cepstrum.

    This is Kolmogorov's spectral factorisation; see Sayed and Kailath, "A survey of spectral
    factorization methods".
    """
    d = len(overlaps)
    kernel = [np.median(overlaps.diagonal(lag)) for lag in range(min(d, max(4, d // 4)))]
    gain = np.fft.hfft(kernel, 8 * d)[: 4 * d + 1]
    cepstrum = np.fft.irfft(np.log(np.maximum(gain, 1e-3 * kernel[0])))[: 4 * d]
    cepstrum[0] /= 2
    return np.fft.irfft(np.exp(np.fft.rfft(cepstrum, 8 * d)))[:d]
