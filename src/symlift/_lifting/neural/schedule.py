"""What changes from step to step: learning rates, rank, bandwidth and filter noise."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from symlift._lifting.neural.settings import NeuralSettings

_FILTER_NOISE = 0.1  # equation 50
_NOISE_EPOCHS = 10  # over which the filter's starting noise decays
_BAND_OPEN_AT = 0.75  # of a coarse-to-fine run; the rest is spent at full rank
_WARM_UP = 0.2  # of a warm run, in which the estimators catch up with the start


@dataclass(frozen=True)
class Stage:
    """The values for one step. The rates are fractions of the initial learning rates."""

    auxiliary_rate: float
    lifting_rate: float
    linear_rate: float
    rank: float | None = None
    bandwidth: float = math.inf
    noise: float = 0.0


class Schedule:
    """Maps a step to its ``Stage``. ``wavenumbers`` are those of the lifting layer's planes."""

    def __init__(
        self, settings: NeuralSettings, n_rows: int, n_sites: int, wavenumbers: np.ndarray
    ) -> None:
        assert settings.max_iter is not None
        self.settings, self.n_steps, self.n_sites = settings, settings.max_iter, n_sites
        self.highest = float(wavenumbers.max())
        self.edges = np.append(np.sort(wavenumbers), self.highest + 1)
        # Ten epochs, as in the paper, unless they would be a large part of a short run.
        self.noise_steps = min(_NOISE_EPOCHS * n_rows / settings.batch_size, self.n_steps / 100)
        self.first, self._settled = 0, 0

    def start_at(self, bandwidth: float) -> None:
        """Begin at this bandwidth, for a lift that is already right within it.

        The band stays as it is while the estimators catch up and the lift's rate rises from zero.
        """
        steps = range(self.n_steps - 1)
        self._settled = bisect_left(steps, bandwidth, key=lambda step: self(step).bandwidth)
        self.first = self._settled * 3 // 4

    def __call__(self, step: int) -> Stage:
        if step < self._settled:
            stage, share = self(self._settled), (step - self.first) / (self._settled - self.first)
            return replace(stage, lifting_rate=stage.lifting_rate * max(1.5 * share - 0.5, 0))
        time = step / self.n_steps
        rate = self.settings.decay**time
        if self.settings.start == "warm":
            lifting = rate * min(max(time / _WARM_UP - 1, 0), 1)
            return Stage(rate, lifting, lifting)
        noise = _FILTER_NOISE * math.exp(-step / self.noise_steps)
        if not self.settings.coarse_to_fine:
            rank = math.ceil(self.n_sites * self._flow(step))
            return Stage(rate, rate, rate, rank, noise=noise)
        # The first few waves decide the order of the sites, so the band opens slowly at first.
        bandwidth = 0.5 + (time / _BAND_OPEN_AT) ** 1.5 * self.highest
        if bandwidth > self.edges[-1]:
            return Stage(rate, rate, rate, None, bandwidth, noise)
        share = float(np.interp(bandwidth, self.edges, np.linspace(0, 1, len(self.edges))))
        # Below full rank, a linear map would just discard the directions that do not count yet.
        return Stage(rate, rate, 0.0, max(share * (self.n_sites + 1), 0.5), bandwidth, noise)

    def _flow(self, step: int) -> float:
        """The share of the summed learning rate spent by the end of a step (equation 49)."""
        time, decay = (step + 1) / self.n_steps, self.settings.decay
        return time if decay == 1 else (1 - decay**time) / (1 - decay)
