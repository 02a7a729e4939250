"""How often UnitsRegressor states a false law when a table has the flaws of real ones.

    python benchmarks/units_disturbed.py [FLAW...] [--seed N]

Five laws are each measured in 60 rows at 1% noise, and then given each flaw in turn. A formula is
right if, on inputs that are up to halved or doubled, 90% of its errors are within 5% of the true
law once one overall factor is allowed for. It is false if it is not right and has no doubts.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
import sympy
from units_formulas import evaluate

from symlift import UnitsRegressor

LAWS = [
    ("2*pi*sqrt(m/k)", "s", {"m": ("kg", 0.1, 2), "k": ("N/m", 5, 50)}),
    ("0.023*Re**0.8*Pr**0.4", "-", {"Re": ("-", 1e4, 1e5), "Pr": ("-", 0.7, 7)}),
    ("V*exp(-t/tau)", "V", {"t": ("s", 0.1, 4), "tau": ("s", 2, 5), "V": ("V", 1, 5)}),
    ("V*c/(K+c)", "mol/s", {"c": ("mol/L", 0.2, 8), "K": ("mol/L", 1, 3), "V": ("mol/s", 1, 3)}),
    ("v**2*sin(2*x)/g", "m", {"x": ("rad", 0.2, 1.3), "v": ("m/s", 3, 9), "g": ("m/s^2", 2, 20)}),
]


def inputs(ranges, n, rng, flaw):
    share = rng.random((n, len(ranges)))
    if flaw == "narrow range":
        share = 0.4 + 0.2 * share
    elif flaw == "inputs in step":
        share = 0.97 * share[:, :1] + 0.03 * share
    elif flaw == "one input at a time":
        share[np.arange(n)[:, None] % len(ranges) != np.arange(len(ranges))] = 0.5
    elif flaw == "drift during a sweep":
        share[:, 0].sort()
    low, high = np.array([ends for _, *ends in ranges.values()]).T
    return pd.DataFrame(low + (high - low) * share, columns=list(ranges))


def two_digits(values):
    return np.vectorize(lambda value: float(f"{value:.1e}"))(values)


def unchanged(X, y, rng):
    return X, y


FLAWS = {
    "none": unchanged,
    "narrow range": unchanged,
    "inputs in step": unchanged,
    "one input at a time": unchanged,
    "12 rows": lambda X, y, rng: (X[:12], y[:12]),
    "5% noise in the inputs": lambda X, y, rng: (X * rng.lognormal(0, 0.05, X.shape), y),
    "two digits": lambda X, y, rng: (X.apply(two_digits), two_digits(y)),
    "heavy tails": lambda X, y, rng: (X, y * np.exp(0.02 * rng.standard_t(2, len(y)))),
    "slipped decimal points": lambda X, y, rng: (X, y * np.where(np.arange(len(y)) < 3, 10, 1)),
    "-999 for missing": lambda X, y, rng: (X, np.where(np.arange(len(y)) < 3, -999, y)),
    "saturated sensor": lambda X, y, rng: (X, y.clip(max=np.quantile(y, 0.85))),
    "zero offset": lambda X, y, rng: (X, y + 0.05 * np.median(y)),
    "drift": lambda X, y, rng: (X, y * np.linspace(0.95, 1.05, len(y))),
    "drift during a sweep": lambda X, y, rng: (X, y * np.linspace(0.95, 1.05, len(y))),
    "two unnamed laboratories": lambda X, y, rng: (
        X,
        y * np.where(X.iloc[:, 0] > X.iloc[:, 0].median(), 1.05, 1),
    ),
    "idle columns": lambda X, y, rng: (
        X.assign(**{f"z{j}": rng.uniform(1, 2, len(y)) for j in range(3)}),
        y,
    ),
    "shuffled target": lambda X, y, rng: (X, rng.permutation(y)),
}


def outcome(law, flaw, rng):
    text, target_units, ranges = law
    truth = sympy.sympify(text, {name: sympy.Symbol(name) for name in ranges})
    X = inputs(ranges, 60, rng, flaw)
    X, y = FLAWS[flaw](X, evaluate(truth, X) * rng.normal(1, 0.01, 60), rng)
    units = {name: ranges[name][0] if name in ranges else "-" for name in X}
    model = UnitsRegressor(units, target_units).fit(X, y)
    if model.formula_ is None:
        return "none", None
    wide = X.sample(500, replace=True, random_state=0) * 2 ** rng.uniform(-1, 1, (500, X.shape[1]))
    ratios = evaluate(model.formula_, wide) / evaluate(truth, wide)
    right = np.mean(np.abs(ratios / np.nanmedian(ratios) - 1) < 0.05) >= 0.9
    best = model.formulas_[0]
    names = ("right, doubted", "wrong, doubted") if best.doubts else ("right", "false")
    return names[not right], best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "flaws", nargs="*", default=list(FLAWS), help=", ".join(FLAWS).replace("%", "%%")
    )
    parser.add_argument("--seed", type=int, default=0)
    args, rows = parser.parse_args(), []
    for flaw in args.flaws:
        for number, law in enumerate(LAWS):
            name, formula = outcome(law, flaw, np.random.default_rng([args.seed, number]))
            print(f"{flaw:25} {name:15} {formula}", flush=True)
            rows.append((flaw, name))
    table = pd.DataFrame(rows, columns=["flaw", "outcome"])
    print(pd.crosstab(table.flaw, table.outcome, margins=True).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
