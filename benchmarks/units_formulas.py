"""Recovery of closed formulas by UnitsRegressor, beside Operon with and without symlift's groups.

    python benchmarks/units_formulas.py [--feynman FeynmanEquations.csv FeynmanUnits.csv]

Without --feynman it uses the textbook laws of units_laws.py. A formula
counts if it has at most twice the operations of the true one and four more, and if on inputs that
are up to halved or doubled 90% of its errors are within twice the noise, or 1e-6.

With --operon (pip install pyoperon), Operon gets the time that symlift took on each law, rounded up
to whole seconds. It is credited if any formula of its Pareto front counts, at an error of 1e-4,
as it works in single precision. The Feynman file is evaluated, so give only one that you trust.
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
    """Formulas for y of the form scale × f(features)."""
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
    model.fit(inputs, np.ascontiguousarray(y / evaluate(scale, X)))
    names = {f"X{j + 1}": feature for j, feature in enumerate(features)}
    texts = (model.get_model_string(entry["tree"], 9) for entry in model.pareto_front_)
    for text in texts:
        formula = sympy.sympify(text, names)
        # Operon always adds an intercept, which is no part of a law if it is next to zero.
        yield from (scale * formula, scale * formula.as_coeff_Add()[1])


def product(monomial):
    return sympy.Mul(*(sympy.Symbol(n) ** sympy.Rational(p) for n, p in monomial.powers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feynman", nargs=2, metavar="CSV")
    parser.add_argument("--unwritable", action="store_true", help="laws with special functions")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--every", type=int, default=1, help="take only every n-th law")
    parser.add_argument("--operon", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, rows = np.random.default_rng(args.seed), {}
    for name, text, ranges, units, target_units in problems(args.feynman, args.unwritable)[
        :: args.every
    ]:
        symbols = {key: sympy.Symbol(key) for key in ranges}
        truth = sympy.sympify(text, {**symbols, "arcsin": sympy.asin, "arccos": sympy.acos})
        X = pd.DataFrame({key: rng.uniform(*ends, args.rows) for key, ends in ranges.items()})
        y = evaluate(truth, X) * rng.normal(1, args.noise, args.rows)
        wide = X * 2 ** rng.uniform(-1, 1, X.shape)
        begun = time.process_time()
        model = UnitsRegressor(units, target_units).fit(X, y)
        found, seconds = model.formula_, time.process_time() - begun
        row = {"symlift": counts(found, truth, wide, max(2 * args.noise, 1e-6))}
        doubted = found is not None and bool(model.formulas_[0].doubts)
        row["of these, doubted"] = row["symlift"] and doubted
        row["wrong"] = found is not None and not row["symlift"]
        row["of those, not doubted"] = row["wrong"] and not doubted
        if args.operon:
            groups = [product(group) for group in model.groups_] or [next(iter(symbols.values()))]
            for label, features, scale in [
                ("Operon", list(symbols.values()), sympy.S.One),
                ("Operon with groups", groups, product(model.analysis_.forms[0])),
            ]:
                front = operon(features, scale, X, y, math.ceil(seconds), args.seed)
                row[label] = any(counts(f, truth, wide, max(2 * args.noise, 1e-4)) for f in front)
        rows[name] = {**row, "CPU s": round(seconds, 1)}
        print(f"{name:18} {rows[name]}  {found}", flush=True)
    table = pd.DataFrame(rows.values())
    seconds = table.pop("CPU s")
    print(f"Of {len(table)}:", table.sum().to_dict())
    print(f"CPU seconds for fit and formula: median {seconds.median():.1f}, most {seconds.max()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
