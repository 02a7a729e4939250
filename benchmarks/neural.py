"""The neural solver from cold and warm starts, beside the default solver on the same data.

python benchmarks/neural.py [--seeds N] [--device cuda] [--preset NAME] [--max-iter N] [CASE ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from symlift import NeuralSettings, SymmetryLift, datasets, metrics

N_ROWS = 50_000
N_TEST = 1000


@dataclass(frozen=True)
class Case:
    draw: Callable
    mixing: str = "rotation"
    start: str = "cold"
    periodic: bool = False


CASES = {
    "bumps15": Case(partial(datasets.make_bumps, size=15)),
    "bumps63-warm": Case(datasets.make_bumps, start="warm"),
    "bumps63": Case(datasets.make_bumps),
    "pulses63-warm": Case(datasets.make_pulses, start="warm"),
    "pulses15": Case(partial(datasets.make_pulses, size=15)),
    "signed15": Case(partial(datasets.make_bumps, size=15, signed=True)),
    "ising33": Case(datasets.make_ising, "distortion", periodic=True),
    "mnist7": Case(partial(datasets.make_mnist_crops, size=7)),
    "mnist15": Case(datasets.make_mnist_crops),
}


@dataclass(frozen=True)
class Result:
    generator: float
    signal: float
    verdict: str
    cpu_seconds: float
    wall_seconds: float

    def __str__(self):
        return (
            f"generator {self.generator:7.4f}  signal {self.signal:.4f}  {self.verdict:14}"
            f"  CPU {self.cpu_seconds:5.1f} s  wall {self.wall_seconds:5.1f} s"
        )


def measure(case, seed, **options):
    """Fit ``SymmetryLift(**options)`` to a fresh draw, and score it against the ground truth."""
    rng = np.random.default_rng(seed)
    data = datasets.mix(case.draw(N_ROWS + N_TEST, random_state=rng), case.mixing, rng)
    mixing = "linear" if case.mixing == "distortion" else "orthogonal"
    model = SymmetryLift(data.shape, mixing, random_state=seed, **options)
    with warnings.catch_warnings(action="ignore"):  # a failed fit shows in the table
        cpu, wall = time.process_time(), time.perf_counter()
        model.fit(data.X[N_TEST:])
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        lifted = model.transform(data.X[:N_TEST]).reshape(N_TEST, *model.shape_)
        generators = model.generators_
    return Result(
        metrics.generator_score(generators, data.mixing, data.shape, case.periodic),
        metrics.signal_score(lifted, data.hidden[:N_TEST], case.periodic),
        model.verdict_.status,
        cpu,
        wall,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--max-iter", type=int)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    changes = {"max_iter": args.max_iter} if args.max_iter else {}
    for name in args.cases or ["bumps15", "bumps63-warm"]:
        case, scores = CASES[name], []
        settings = NeuralSettings.preset(args.preset, start=case.start, **changes)
        for seed in range(args.seeds):
            print(f"{name:14} seed {seed}  default  {measure(case, seed)}", flush=True)
            result = measure(case, seed, solver="neural", neural=settings, device=args.device)
            print(f"{name:14} seed {seed}  neural   {result}", flush=True)
            scores.append(result.generator)
        print(f"{name:14} median neural generator score {np.median(scores):.4f}\n")


if __name__ == "__main__":
    main()
