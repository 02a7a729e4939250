"""EquivariantPotential beside sGDML and MACE, on a molecule of rMD17.

FILE is an .npz in ångström and kcal/mol, with the arrays species, positions, energy and forces, or
nuclear_charges, coords, energies and forces as rMD17 has them. The first frames train, and the last
1000 test. Times are CPU seconds, summed over threads. MACE trains for as long as symlift took.

python benchmarks/equivariant_potential.py FILE [--frames N ...] [--peers [sgdml] [mace]]
"""

import argparse
import resource
import time

import numpy as np

from symlift import EquivariantPotential

MEV = 43.364  # in a kcal/mol


def train_symlift(numbers, *observed, seconds):
    model = EquivariantPotential(numbers).fit(*observed)
    return lambda new: model._evaluate(new)[:2]


def train_sgdml(*given, seconds):
    import equivariant_peers

    return equivariant_peers.train_sgdml(*given, 20)


def train_mace(*given, seconds):
    import equivariant_peers

    return equivariant_peers.train_mace(*given, seconds)


def main():
    methods = {"symlift": train_symlift, "sgdml": train_sgdml, "mace": train_mace}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--frames", type=int, nargs="+", default=[50, 1000])
    parser.add_argument("--peers", nargs="*", choices=["sgdml", "mace"], default=["sgdml", "mace"])
    args = parser.parse_args()
    data = np.load(args.file)
    names = (
        "nuclear_charges coords energies forces"
        if "coords" in data
        else "species positions energy forces"
    )
    numbers, R, E, F = (data[name] for name in names.split())
    R, E, F = R.astype(float), E.astype(float).ravel(), F.astype(float)
    for n in args.frames:
        allowed = None
        for name in ["symlift", *args.peers]:
            start = time.process_time()
            predict = methods[name](numbers, R[:n], E[:n], F[:n], seconds=allowed)
            seconds = time.process_time() - start
            allowed = allowed or seconds
            energy, forces = predict(R[-1000:])
            start = time.process_time()
            for frame in R[-50:]:
                predict(frame[None])
            call = (time.process_time() - start) / 50
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            misses = energy - E[-1000:], forces.ravel() - F[-1000:].ravel()
            of_energy, of_force = (MEV * abs(miss).mean() for miss in misses)
            print(
                f"{n:5} frames, {name:8} energy {of_energy:.1f} meV, force {of_force:.1f} meV/Å, "
                f"fit {seconds:.0f} s, call {1000 * call:.1f} ms, peak so far {peak:.1f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
