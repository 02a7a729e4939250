"""How often a dense mixing is undone, over many kinds of signal and ways of recording them.

python benchmarks/lifting_planted.py [--seed N] [--auto] [PATTERN ...]

Each of 20 signals is recorded in 5 ways, on a lattice of a random size. A case is named
"signal/recording", and patterns such as "steps/*" choose among them.
"""

import argparse
import time
import warnings
from collections import Counter
from fnmatch import fnmatch
from functools import partial
from itertools import product

import numpy as np
from lifting_cases import N_TEST, photos
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from symlift import SymmetryLift, datasets, metrics

N_SAMPLES = 30_000
MARGIN = 30  # sites before the window, so that a filter has forgotten its start
RECOVERED, WRONG = 0.95, 0.9


def filtered(source, numerator, denominator=(1,)):
    def draw(n, size, random_state):
        noise = source(random_state, (n, size + MARGIN))
        return lfilter(numerator, denominator, noise)[:, MARGIN:]

    return draw


def laplace(rng, shape):
    return rng.laplace(size=shape)


def uniform(rng, shape):
    return rng.uniform(-1, 1, shape)


def spikes(rng, shape):
    return rng.exponential(size=shape) * (rng.random(shape) < 0.15)


def levels(source):
    """A level that holds for about six sites, and then jumps to a new one."""

    def draw(n, size, random_state):
        jumps = np.cumsum(random_state.random((n, size)) < 0.17, axis=1)
        return np.take_along_axis(source(random_state, (n, size + 1)), jumps, axis=1)

    return draw


def counts(n, size, random_state):
    return random_state.poisson(
        5 * datasets.make_bumps(n, size, noise=0, random_state=random_state)
    )


def smooth_field(n, shape, rng):
    white = rng.standard_normal((n, *(size + 10 for size in shape)), np.float32)
    field = gaussian_filter(white, (0, *[1.2] * len(shape)))[:, *[slice(5, -5)] * len(shape)]
    return field / field.std()


def rectified(n, size, random_state):
    return np.maximum(smooth_field(n, (size,), random_state) - 0.3, 0)


def lognormal(n, size, random_state):
    return np.exp(0.7 * smooth_field(n, (size,), random_state))


def blobs(n, size, random_state):
    return np.maximum(smooth_field(n, (5, size // 6 + 3), random_state) - 0.8, 0)


def digits(n, size, random_state):
    return datasets.make_mnist_crops(n, size // 12 + 4, random_state=random_state)


def textures(n, size, random_state):
    return photos(6, size // 12 + 5)(n, random_state)


SIGNALS = {
    "bumps": datasets.make_bumps,
    "signed-bumps": partial(datasets.make_bumps, signed=True),
    "pulses": partial(datasets.make_pulses, widths=(5, 12)),
    "counts": counts,
    "rectified": rectified,
    "lognormal": lognormal,
    "spins": lambda n, size, random_state: datasets.make_ising(
        n, size | 1, random_state=random_state
    ),
    "telegraph": levels(lambda rng, shape: rng.random(shape) < 0.3),
    "steps": levels(uniform),
    "skewed-steps": levels(lambda rng, shape: rng.exponential(size=shape)),
    "autoregressive": filtered(laplace, [1], [1, -0.8]),
    "bounded-noise": filtered(uniform, [1], [1, -0.6]),
    "decays": filtered(spikes, [1], [1, -0.7]),
    "moving-average": filtered(laplace, [1, 0.7, 0.3]),
    "anticorrelated": filtered(spikes, [1], [1, 0.6]),
    "ringing": filtered(spikes, [1], [1, -0.8, 0.6]),
    "band-pass": filtered(spikes, [-0.3, -0.4, 0.35, 1, 0.35, -0.4, -0.3]),
    "blobs": blobs,
    "digits": digits,
    "textures": textures,
}
RECORDINGS = ("plain", "offset", "row-gains", "noisy", "more-sensors")


def record(hidden, recording, rng):
    """Rotate the signal, and then disturb it. Gains count as part of the hidden signal."""
    hidden = (hidden / hidden.std()).astype(np.float32)
    if recording == "row-gains":
        hidden = (hidden.T * rng.lognormal(0, 0.4, len(hidden)).astype(np.float32)).T
    X = datasets.mix(hidden, "rotation", rng).X
    d = X.shape[1]
    if recording == "offset":
        X = X - X.mean(axis=0) + rng.normal(0, 3, d)
    if recording == "more-sensors":
        X = X @ np.linalg.qr(rng.standard_normal((2 * d, d))).Q.T
    noise = {"noisy": 0.15, "more-sensors": 0.05}.get(recording, 0.01)
    return X + noise * rng.standard_normal(X.shape), hidden


def plant(name, seed):
    """The recorded samples and the hidden signal of one case."""
    signal, recording = name.split("/")
    rng = np.random.default_rng([seed, *name.encode()])
    hidden = SIGNALS[signal](N_SAMPLES + N_TEST, int(rng.integers(16, 33)), random_state=rng)
    return record(hidden, recording, rng)


def run(name, seed, auto):
    X, hidden = plant(name, seed)
    model = SymmetryLift("auto" if auto else hidden.shape[1:], random_state=seed)
    begun = time.process_time()
    with warnings.catch_warnings(action="ignore"):  # a failed fit shows in its score and verdict
        lifted = model.fit(X[N_TEST:]).transform(X[:N_TEST]).reshape(N_TEST, *model.shape_)
    seconds = time.process_time() - begun
    score = metrics.signal_score(lifted, hidden[:N_TEST], periodic=name.startswith("spins"))
    print(
        f"{name:28} {hidden.shape[1:]!s:7} signal {score:.3f}  {model.verdict_.status:14} "
        f"{model.mixing_:11} {seconds:4.1f} CPU s",
        flush=True,
    )
    return score, model.verdict_.status


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--auto", action="store_true", help="do not give the shape")
    args = parser.parse_args()
    names = map("/".join, product(SIGNALS, RECORDINGS))
    names = [name for name in names if any(fnmatch(name, each) for each in args.patterns)]
    results = [run(name, args.seed, args.auto) for name in names]
    recovered = Counter(status for score, status in results if score >= RECOVERED)
    wrong = Counter(status for score, status in results if score < WRONG)
    print(f"Signal of {RECOVERED} or more: {recovered.total()} of {len(results)}", dict(recovered))
    print(f"Signal under {WRONG}: {wrong.total()}", dict(wrong))


if __name__ == "__main__":
    main()
