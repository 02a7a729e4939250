"""EquivariantPotential beside sGDML, on a molecule of MD17.

FILE is an .npz with the arrays z, R, E and F, as sgdml.org offers it, or with species, positions,
energy and forces. The errors are mean absolute errors on 1000 other frames, in the file's units.

python benchmarks/equivariant_potential.py FILE [--frames N ...] [--seed N] [--no-peer]
"""

import argparse
import resource
import time

import numpy as np
from equivariant_peers import train_sgdml

from symlift import EquivariantPotential


def train_symlift(numbers, *observed):
    model = EquivariantPotential(numbers, random_state=0).fit(*observed)
    return lambda new: (model.predict(new), model.forces(new))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--frames", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--width", type=int, default=20, help="sGDML's length scale")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    data = np.load(args.file)
    names = "zREF" if "R" in data else ("species", "positions", "energy", "forces")
    numbers, R, E, F = (data[name] for name in names)
    R, E, F = R.astype(float), E.astype(float).ravel(), F.astype(float)
    order = np.random.default_rng(args.seed).permutation(len(R))
    methods = {"symlift": train_symlift, "sGDML": lambda *given: train_sgdml(*given, args.width)}
    for n in args.frames:
        train, test = order[:n], order[n:][-1000:]
        for name in list(methods)[: 1 if args.no_peer else 2]:
            start = time.process_time()
            predict = methods[name](numbers, R[train], E[train], F[train])
            seconds = time.process_time() - start
            energy, forces = predict(R[test])
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(
                f"{n:5} frames, {name:8} energy {abs(energy - E[test]).mean():.3f}, force "
                f"{abs(forces.ravel() - F[test].ravel()).mean():.3f}, fit {seconds:.0f} s, "
                f"peak so far {peak:.1f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
