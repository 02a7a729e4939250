"""What the lifting benchmarks share: planted data, scores against the truth, time and memory."""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from symlift import SymmetryLift, datasets, metrics

N_TEST = 1000


@dataclass(frozen=True)
class Case:
    draw: Callable
    mixing: str = "rotation"
    n_samples: int = 200_000
    periodic: bool = False

    def sample(self, seed):
        """The first ``N_TEST`` rows are for scoring only."""
        rng = np.random.default_rng(seed)
        return datasets.mix(self.draw(self.n_samples + N_TEST, random_state=rng), self.mixing, rng)

    def scores(self, data, generators, lifted):
        return (
            metrics.generator_score(generators, data.mixing, data.shape, self.periodic),
            metrics.signal_score(lifted, data.hidden[:N_TEST], self.periodic),
        )


@dataclass(frozen=True)
class Result:
    generator: float
    signal: float
    verdict: str
    seconds: float
    passes: float

    def __str__(self):
        return (
            f"generator {self.generator:7.4f}  signal {self.signal:.4f}  {self.verdict:14}"
            f"  {self.seconds:6.2f} s = {self.passes:.0f} passes"
        )


def measure(case, seed, auto=False, **options):
    """Fit ``SymmetryLift(**options)`` to a fresh draw. With ``auto``, it is not told the shape."""
    data = case.sample(seed)
    X = data.X[N_TEST:]
    model = SymmetryLift("auto" if auto else data.shape, random_state=seed, **options)
    with warnings.catch_warnings(action="ignore"):  # a failed fit shows in its scores and verdict
        seconds = timed(model.fit, X)[1]
        lifted = model.transform(data.X[:N_TEST]).reshape(N_TEST, *model.shape_)
    one_pass = min(timed(np.matmul, X.T, X)[1] for _ in range(2))
    scores = case.scores(data, model.generators_, lifted)
    return Result(*scores, model.verdict_.status, seconds, seconds / one_pass)


def mnist(size):
    return partial(datasets.make_mnist_crops, size=size)


def photos(*shape):
    """Patches of four photographs that scikit-image ships."""

    def draw(n_samples, random_state):
        from skimage import data

        images = np.stack([data.camera(), data.grass(), data.gravel(), data.brick()]) / 255
        return datasets.make_photo_patches(
            n_samples, shape, images=images, random_state=random_state
        )

    return draw


def timed(work, *args):
    """The result and its CPU seconds, which add up over threads: set ``OMP_NUM_THREADS=1``."""
    begun = time.process_time()
    return work(*args), time.process_time() - begun


def isolated(work, *args):
    """The result of ``work`` in a new process, and that process's peak resident memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *args).result()


def _with_peak(work, *args):
    import resource  # not on Windows

    result, unit = work(*args), 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def command_line(doc, cases):
    """The cases, seeds and ``--auto`` flag for a script that only runs ``measure``."""
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--auto", action="store_true", help="do not give the shape")
    args = parser.parse_args()
    return chosen(parser, args.cases, cases), range(args.seeds), args.auto


def chosen(parser, names, cases):
    """The cases that the command line names."""
    if unknown := set(names) - set(cases):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(cases)}")
    return {name: cases[name] for name in names or cases}
