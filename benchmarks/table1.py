"""The default solver beside Table 1 of the lifting paper.

python benchmarks/table1.py [--seeds N] [--auto] [CASE ...]

Scores are the worst over the seeds, and times the median. The paper does not define its scores
exactly, so the comparison is close and not like for like. Where it gives two generators, the lower
stands here.
"""

import numpy as np
from lifting_cases import Case, command_line, measure, mnist

from symlift.datasets import make_bumps, make_ising, make_pulses

ROWS = {  # the case, and the paper's generator and signal scores
    "bumps": (Case(make_bumps, "none", 500_000), "0.979", "0.915"),
    "pulses": (Case(make_pulses, "none", 500_000), "0.993", "0.998"),
    "bumps-dst": (Case(make_bumps, "dst", 500_000), "0.984", "0.789"),
    "pulses-dst": (Case(make_pulses, "dst", 500_000), "0.988", "0.979"),
    "ising-shuffle": (Case(make_ising, "shuffle", periodic=True), "0.910", "0.995"),
    "ising-distortion": (Case(make_ising, "distortion", periodic=True), "–", "0.992"),
    "mnist15": (Case(mnist(15), "none"), "0.961", "0.995"),
    "mnist15-shuffle": (Case(mnist(15), "shuffle"), "0.970", "0.994"),
    "mnist27-shuffle": (Case(mnist(27), "shuffle"), "0.675", "0.710"),
}


def main():
    rows, seeds, auto = command_line(__doc__, ROWS)
    print("| Case             | Generator | Paper | Signal | Paper | Seconds | Passes |")
    print("| ---------------- | --------- | ----- | ------ | ----- | ------- | ------ |")
    for name, (case, generator, signal) in rows.items():
        runs = [measure(case, seed, auto) for seed in seeds]
        seconds, passes = np.median([(run.seconds, run.passes) for run in runs], axis=0)
        print(
            f"| {name:16} | {min(run.generator for run in runs):9.4f} | {generator:5} "
            f"| {min(run.signal for run in runs):.4f} | {signal} | {seconds:7.2f} "
            f"| {passes:6.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
