"""The lifting paper's Morris sensitivity study (appendix D.2), with the design from SALib.

The paper's six factors vary around the default recipe, and the response is the generator score at
15 features. Each trajectory takes seven fits, all on one seed.

python benchmarks/neural_morris.py [--trajectories 4] [--max-iter N] [--seed N] [--device cuda]
"""

import argparse

import numpy as np
from neural import train
from SALib.analyze.morris import analyze
from SALib.sample.morris import sample

FACTORS = {
    "critic_learning_rate": (0.0005, 0.0015),
    "learning_rate": (0.01, 0.03),
    "decay": (0.1, 0.3),
    "invariance": (0.5, 1.5),
    "resolution": (0.125, 0.375),
    "infomax": (0.125, 0.375),
}
LEVELS = 8


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trajectories", type=int, default=4)
    parser.add_argument("--max-iter", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    problem = {"num_vars": len(FACTORS), "names": list(FACTORS), "bounds": list(FACTORS.values())}
    design = sample(problem, args.trajectories, num_levels=LEVELS, seed=args.seed)
    print(*FACTORS, sep="  ")
    scores = []
    for run, point in enumerate(design):
        changes = dict(zip(FACTORS, point, strict=True))
        seed = args.seed + run // (len(FACTORS) + 1)
        result = train("bumps15", seed, args.device, max_iter=args.max_iter, **changes)
        print(*(f"{value:.4f}" for value in point), result, sep="  ", flush=True)
        scores.append(result.generator)
    effects = analyze(problem, design, np.array(scores), num_levels=LEVELS, seed=args.seed)
    print(f"\nmedian generator score {np.median(scores):.4f} over {len(scores)} fits")
    print(effects.to_df().to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
