"""The lifting paper's ablation (appendix D.1): train without each loss term in turn.

With --recipe, each of the default recipe's departures from the paper is undone in turn instead.

python benchmarks/neural_ablation.py [--case signed15] [--seeds N] [--recipe] [--device cuda]
"""

import argparse

import numpy as np
from neural import CASES, train

TERMS = {
    "all three terms": {},
    "no invariance": {"invariance": 0},
    "no resolution": {"resolution": 0},
    "no infomax": {"infomax": 0},
}
RECIPE = {
    f"no {name}": {name: False} for name in ("coarse_to_fine", "shared_marginals", "damped_critics")
} | {"no gaussian_invariance": {"gaussian_invariance": 0}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", choices=CASES, default="signed15")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--recipe", action="store_true")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    for name, changes in (RECIPE if args.recipe else TERMS).items():
        scores = []
        for seed in range(args.seeds):
            result = train(args.case, seed, args.device, **changes)
            print(f"{name:20} seed {seed}  {result}", flush=True)
            scores.append((result.generator, result.signal))
        generator, signal = np.median(scores, axis=0)
        print(f"{name:20} median  generator {generator:7.4f}  signal {signal:.4f}\n")


if __name__ == "__main__":
    main()
