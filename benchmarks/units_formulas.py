"""Recovery of closed formulas by UnitsRegressor, beside Operon with and without symlift's groups.

    python benchmarks/units_formulas.py [--feynman FeynmanEquations.csv FeynmanUnits.csv]

Without --feynman it uses the textbook laws of units_laws.py. A formula
counts if it has at most twice the operations of the true one and four more, and if on inputs that
are up to halved or doubled 90% of its errors are within twice the noise, or 1e-6.

With --operon N (pip install pyoperon), Operon tries every N-th law, for the time that symlift took
on it, rounded up to whole seconds. It is credited if any formula of its Pareto front counts, at an
error of 1e-4, as it works in single precision. The Feynman file is evaluated, so give only one that
you trust.
"""

import argparse
import math
import time
import warnings

import numpy as np
import pandas as pd
import sympy
from scipy.special import ellipe, ellipk
from units_feynman import read
from units_laws import LAWS, UNWRITABLE

from symlift import UnitsRegressor

OPERATORS = "add,sub,mul,div,sqrt,square,exp,log,sin,cos,tanh,constant,variable"
ELLIPTIC = {"elliptic_k": ellipk, "elliptic_e": ellipe}


def problems(feynman, unwritable):
    """The name, formula, ranges, units and target's unit of each law."""
    if feynman:
        return [(e.name, e.formula, e.ranges, e.units, e.target_units) for e in read(*feynman)]
    return [
        (
            name,
            text,
            {k: v[1:] for k, v in inputs.items()},
            {k: v[0] for k, v in inputs.items()},
            unit,
        )
        for name, (text, unit, inputs) in (UNWRITABLE if unwritable else LAWS).items()
    ]


def evaluate(expression, X):
    function = sympy.lambdify([sympy.Symbol(name) for name in X], expression, [ELLIPTIC, "scipy"])
    values = function(*X.to_numpy().T)
    return np.broadcast_to(values, len(X))


def counts(found, truth, wide, tolerance):
    if found is None or found.has(sympy.zoo, sympy.nan, sympy.I):
        return False
    if sympy.count_ops(found) > 2 * sympy.count_ops(truth) + 4:
        return False
    expected = evaluate(truth, wide)
    errors = np.abs(evaluate(found, wide) / expected - 1)[np.isfinite(expected) & (expected != 0)]
    return bool(np.mean(errors <= tolerance) >= 0.9)


def operon(features, scale, X, y, seconds, seed):
    """Formulas for y of the form scale × f(features), and the CPU seconds that they took."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols=OPERATORS,
        objectives=["r2", "length"],
        max_length=25,
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**9,
        max_time=seconds,
        n_threads=1,
        random_state=seed,
    )
    inputs = np.asfortranarray(np.column_stack([evaluate(feature, X) for feature in features]))
    target, begun = np.ascontiguousarray(y / evaluate(scale, X)), time.process_time()
    model.fit(inputs, target)
    spent = time.process_time() - begun
    names = {f"X{j + 1}": feature for j, feature in enumerate(features)}
    texts = (model.get_model_string(entry["tree"], 9) for entry in model.pareto_front_)
    formulas = (sympy.sympify(text, names) for text in texts)
    # Operon always adds an intercept, which is no part of a law if it is next to zero.
    return (scale * part for f in formulas for part in (f, f.as_coeff_Add()[1])), spent


def product(monomial):
    return sympy.Mul(*(sympy.Symbol(n) ** sympy.Rational(p) for n, p in monomial.powers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feynman", nargs=2, metavar="CSV")
    parser.add_argument("--unwritable", action="store_true", help="laws with special functions")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--operon", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, rows = np.random.default_rng(args.seed), {}
    for name, text, ranges, units, target_units in problems(args.feynman, args.unwritable):
        symbols = {key: sympy.Symbol(key) for key in ranges}
        truth = sympy.sympify(text, {**symbols, "arcsin": sympy.asin, "arccos": sympy.acos})
        X = pd.DataFrame({key: rng.uniform(*ends, args.rows) for key, ends in ranges.items()})
        y = evaluate(truth, X) * rng.normal(1, args.noise, args.rows)
        wide = X * 2 ** rng.uniform(-1, 1, X.shape)
        begun, clock = time.process_time(), time.perf_counter()
        model = UnitsRegressor(units, target_units).fit(X, y)
        found, seconds = model.formula_, time.process_time() - begun
        allowed = math.ceil(time.perf_counter() - clock)
        row = {"symlift": counts(found, truth, wide, max(2 * args.noise, 1e-6))}
        doubted = found is not None and bool(model.formulas_[0].doubts)
        row["of these, doubted"] = row["symlift"] and doubted
        row["wrong"] = found is not None and not row["symlift"]
        row["of those, not doubted"] = row["wrong"] and not doubted
        if args.operon and len(rows) % args.operon == 0:
            row["tried by Operon"], row["of these, symlift"] = True, row["symlift"]
            row["symlift's CPU s"] = round(seconds, 1)
            groups = [product(group) for group in model.groups_] or [next(iter(symbols.values()))]
            for label, features, scale in [
                ("Operon", list(symbols.values()), sympy.S.One),
                ("Operon with groups", groups, product(model.analysis_.forms[0])),
            ]:
                front, spent = operon(features, scale, X, y, allowed, args.seed)
                row[f"CPU s of {label}"] = round(spent, 1)
                row[label] = any(counts(f, truth, wide, max(2 * args.noise, 1e-4)) for f in front)
        rows[name] = {**row, "CPU s": round(seconds, 1)}
        print(f"{name:18} {rows[name]}  {found}", flush=True)
    table = pd.DataFrame(rows.values())
    seconds = table.pop("CPU s")
    print(f"Of {len(table)}:", {name: round(total) for name, total in table.sum().items()})
    print(f"CPU seconds for fit and formula: median {seconds.median():.1f}, most {seconds.max()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
