"""The neural solver from cold and warm starts, beside the default solver on the same data.

python benchmarks/neural.py [--seeds N] [--device cuda] [--preset NAME] [--max-iter N] [CASE ...]
"""

import argparse
from functools import partial

import numpy as np
from lifting_cases import Case, chosen, measure, mnist

from symlift import NeuralSettings
from symlift.datasets import make_bumps, make_ising, make_pulses

small = partial(Case, n_samples=50_000)
CASES = {
    "bumps15": small(partial(make_bumps, size=15)),
    "bumps63-warm": small(make_bumps),
    "bumps63": Case(make_bumps, "dst"),
    "pulses63": Case(make_pulses, "dst"),
    "pulses63-warm": small(make_pulses),
    "pulses15": small(partial(make_pulses, size=15)),
    "signed15": small(partial(make_bumps, size=15, signed=True)),
    "ising15": small(partial(make_ising, size=15), periodic=True),
    "ising33-shuffle": Case(make_ising, "shuffle", periodic=True),
    "ising33": Case(make_ising, "distortion", periodic=True),
    "mnist7": small(mnist(7)),
    "mnist15": Case(mnist(15), "shuffle"),
}


def train(name, seed, device, preset="default", **changes):
    """One fit with changed settings. A case starts cold unless its name says otherwise."""
    case, start = CASES[name], "warm" if name.endswith("-warm") else "cold"
    settings = NeuralSettings.preset(preset, start=start, **changes)
    mixing = "linear" if case.mixing == "distortion" else "orthogonal"
    return measure(case, seed, mixing=mixing, solver="neural", neural=settings, device=device)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--max-iter", type=int)
    parser.add_argument("--no-peer", action="store_true", help="skip the default solver")
    args = parser.parse_args()
    changes = {"max_iter": args.max_iter} if args.max_iter else {}
    for name, case in chosen(parser, args.cases or ["bumps15", "bumps63-warm"], CASES).items():
        scores = []
        for seed in range(args.seeds):
            if not args.no_peer:
                print(f"{name:14} seed {seed}  default  {measure(case, seed)}", flush=True)
            result = train(name, seed, args.device, args.preset, **changes)
            print(f"{name:14} seed {seed}  neural   {result}", flush=True)
            scores.append(result.generator)
        good = sum(score >= 0.95 for score in scores)  # as in the paper's Table 5
        print(f"{name:14} median {np.median(scores):.4f}; {good} of {args.seeds} reach 0.95\n")


if __name__ == "__main__":
    main()
