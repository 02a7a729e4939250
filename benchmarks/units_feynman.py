"""UnitsRegressor on the Feynman equations of Udrescu and Tegmark (2020), 200 rows each.

    python benchmarks/units_feynman.py FeynmanEquations.csv FeynmanUnits.csv TASK

accuracy  R^2 on fresh rows without noise, beside a Gaussian process that ignores units.
invented  How often "auto" adds a constant to a complete problem, at 1% noise: of each value
          and of the root mean square, by turns.
withheld  How often it finds an input that is held fixed and withheld, at 1% noise.

The formulas in the first file are evaluated as Python, so give only a file that you trust.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics import r2_score

from symlift import UnitsRegressor

BASES = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}
MISPRINTED = "I.43.16"  # the units of its mu_drift are upside down


class Equation:
    def __init__(self, row, units):
        self.name, self.formula = row.Filename, row.Formula
        slots = (row[[f"v{i}_name", f"v{i}_low", f"v{i}_high"]] for i in range(1, 11))
        self.ranges = {name: (low, high) for name, low, high in slots if isinstance(name, str)}
        self.units = {name: units[name] for name in self.ranges}
        self.target_units = units[row.Output]

    def sample(self, n, rng, noise=0.0, fixed=None, absolute=False):
        """Noise is a share of each value, or if ``absolute`` of their root mean square."""
        X = pd.DataFrame({name: rng.uniform(*ends, n) for name, ends in self.ranges.items()})
        if fixed:
            X[fixed] = np.mean(self.ranges[fixed])
        y = eval(self.formula, {**vars(np), "ln": np.log}, dict(X.items()))
        size = np.sqrt(np.mean(y**2)) if absolute else y
        return X.drop(columns=fixed or []), np.asarray(y + size * rng.normal(0, noise, n))


def read(equations_path, units_path):
    powers = pd.read_csv(units_path, index_col="Variable")[list(BASES)].dropna().astype(int)
    units = {
        name: " ".join(f"{BASES[base]}^{power}" for base, power in row.items())
        for name, row in powers.iterrows()
    }
    rows = pd.read_csv(equations_path).dropna(subset="Formula").itertuples(index=False)
    return [Equation(pd.Series(row._asdict()), units) for row in rows if row.Filename != MISPRINTED]


def accuracy(equations, rng):
    solved = {"UnitsRegressor": 0, "plain Gaussian process": 0}
    for equation in equations:
        kernel = ConstantKernel() * RBF(np.full(len(equation.units), 3.0)) + WhiteKernel(1e-3)
        peer = GaussianProcessRegressor(kernel, normalize_y=True)
        training, (X, y) = equation.sample(200, rng), equation.sample(1000, rng)
        models = UnitsRegressor(equation.units, equation.target_units), peer
        for name, model in zip(solved, models, strict=True):
            score = r2_score(y, model.fit(*training).predict(X))
            solved[name] += score >= 0.999
            if score < 0.999 and model is not peer:
                print(f"  {equation.name:10} R^2 {score:.4f}  {equation.formula}", flush=True)
    print(f"Of {len(equations)}, R^2 reaches 0.999 for", solved)


def invented(equations, rng):
    count = 0
    for i, equation in enumerate(equations):
        model = UnitsRegressor(equation.units, equation.target_units, hidden_constants="auto")
        if found := model.fit(*equation.sample(200, rng, 0.01, absolute=i % 2)).hidden_constants_:
            count += 1
            print(f"  {equation.name:10} {equation.formula}: {found[0].verdict}", flush=True)
    print(f"A constant is invented for {count} of {len(equations)}")


def withheld(equations, rng):
    """The input is the first fundamental constant of the formula; others are skipped."""
    right = tried = 0
    for equation in equations:
        name = next((n for n in equation.units if n in ("G", "h", "c", "kb", "epsilon", "g")), None)
        units = {n: unit for n, unit in equation.units.items() if n != name}
        if not name:
            continue
        model = UnitsRegressor(units, equation.target_units, hidden_constants="auto")
        found = model.fit(*equation.sample(200, rng, 0.01, name)).hidden_constants_
        tried += 1
        if len(found) == 1 and found[0].equivalent_to(equation.units[name]):
            right += 1
        else:
            got = [f"{c.dimension}{'' if c.decided else ' (undecided)'}" for c in found]
            print(f"  {equation.name:10} {equation.formula}: for {name}, {got}", flush=True)
    print(f"The withheld constant is found for {right} of {tried}")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (accuracy, invented, withheld)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("equations")
    parser.add_argument("units")
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tasks[args.task](read(args.equations, args.units), np.random.default_rng(args.seed))
    print(f"{time.process_time():.0f} CPU s")
