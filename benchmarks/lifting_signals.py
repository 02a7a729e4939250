"""The default solver on mixings and signals that the lifting paper does not try.

python benchmarks/lifting_signals.py [--seeds N] [--auto] [CASE ...]

Each signal is under a random rotation, unless its name says otherwise.
"""

from functools import partial

import numpy as np
from lifting_cases import Case, command_line, measure, mnist, photos
from scipy.signal import lfilter

from symlift.datasets import make_bumps, make_pulses


def autoregressive(n_samples, size, random_state):
    """Laplace noise through a one-sided filter."""
    noise = random_state.laplace(size=(n_samples, size + 20)).astype(np.float32)
    return lfilter([1], [1, -0.7], noise)[:, 20:].astype(np.float32)


def telegraph(n_samples, random_state):
    """A level that holds for about five sites, and then jumps to a new one."""
    steps = np.cumsum(random_state.random((n_samples, 40)) < 0.2, axis=1)
    levels = random_state.uniform(-1, 1, (n_samples, 41))
    noise = 0.05 * random_state.standard_normal(steps.shape)
    return (np.take_along_axis(levels, steps, 1) + noise).astype(np.float32)


CASES = {
    "bumps63": Case(make_bumps, n_samples=500_000),
    "pulses63": Case(make_pulses, n_samples=500_000),
    "bumps63-20k": Case(make_bumps, n_samples=20_000),
    "bumps200": Case(partial(make_bumps, size=200)),
    "pulses127": Case(partial(make_pulses, size=127)),
    "signed63": Case(partial(make_bumps, signed=True)),
    "signed200": Case(partial(make_bumps, size=200, signed=True)),
    "autoregressive200": Case(partial(autoregressive, size=200)),
    "telegraph40": Case(telegraph),
    "bumps63-distortion": Case(make_bumps, "distortion"),
    "pulses63-distortion": Case(make_pulses, "distortion"),
    "mnist15": Case(mnist(15)),
    "mnist27": Case(mnist(27)),
    "photos12": Case(photos(12, 12)),
    "mnist27-shuffle-5k": Case(mnist(27), "shuffle", 5000),
    "photos64-shuffle": Case(photos(64, 64), "shuffle", 50_000),
}


def main():
    cases, seeds, auto = command_line(__doc__, CASES)
    for name, case in cases.items():
        for seed in seeds:
            print(f"{name:20} seed {seed}  {measure(case, seed, auto)}", flush=True)


if __name__ == "__main__":
    main()
