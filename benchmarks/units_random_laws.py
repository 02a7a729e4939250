"""How often a formula that is offered without doubt is wrong, on random laws.

    python benchmarks/units_random_laws.py [--laws 200] [--seed 0]

curve    A laboratory curve of one column, with random constants that have units of their own.
tree     A random expression of two pure numbers, times a length.
outside  A curve that the search cannot write, such as a Bessel function or a kink.

A formula is right if it has at most twice the operations of the law and four more, and stays within
5% of the law's span at 95% of the points of a range that is twice as wide as the data's.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy

from symlift import UnitsRegressor

# Each is a function of u, with the range of u. The numbers p, q and r are drawn near 1.
CURVES = {
    "q/2 + exp(-u)": (0, 3.5),
    "1 - exp(-u)": (0, 3),
    "exp(-u) + 2*q*exp(-10*p*u)": (0.01, 2.5),
    "u/(1 + u)": (0.1, 10),
    "u**(2.5*p)/(1 + u**(2.5*p))": (0.1, 3),
    "exp(-(u - 9*p)**2)": (2, 16),
    "q/3 + exp(-(u - 5*p)**2/4)": (0, 11),
    "1/(1 + (u - 9*p)**2)": (2, 17),
    "exp(-8/u)": (0.8, 1.3),
    "2*q - 1/(1 + (u - 7*p)**2)": (1, 14),
    "1/(1 + exp(4*p - u))": (0.3, 9),
    "q + tanh(u - 3*p)": (0.2, 6),
    "exp(-u/9)*cos(2*p*u + q)": (0, 12),
    "q + sin(u + p)": (0.1, 14),
    "3*q + log(u)": (0.3, 30),
    "tanh(u)": (0.05, 2.8),
    "u**(1.6*p)": (0.2, 5),
    "2*q + u**(1.6*p)": (0.2, 5),
    "q + u": (0.2, 6),
    "q + 3*p*u - u**2": (0.1, 3),
    "exp(-u**(0.6*p))": (0.02, 6),
    "exp(-5*p*exp(-u))": (0.1, 6),
    "u*exp(-u)": (0.03, 4.5),
    "u/(1 + u + u**2/(8*p))": (0.1, 20),
    "1/(u - 0.7)": (1, 5),
    "exp(-u) - exp(-6*p*u)": (0.02, 3),
    "sqrt(1 + u**2)": (0.05, 4),
    "1/sqrt(1 + u**2)": (0.05, 6),
    "9*q + 1/u**2": (0.6, 2),
    "exp(u) - 1": (0.1, 4),
    "cos(u + p/3)**2": (0.1, 4),
    "cosh(u)": (0.05, 2.5),
    "u**3/(exp(u) - 1)": (0.2, 10),
    "log(1 + u)": (0.1, 12),
    "1/(1 + u)": (0.05, 9),
    "sin(u)/u": (0.3, 14),
    "1 - exp(-u**(2.3*p))": (0.1, 2.2),
    "exp(-u) + q*u/7": (0.05, 7),
    "atan(u)": (0.1, 8),
    "sqrt(u)": (0.1, 9),
}
OUTSIDE = {
    "besselj(0, u)": (0.1, 8),
    "besselj(1, u)**2/u**2": (0.2, 6),
    "erf(u)": (0.05, 2),
    "erfc(u)": (0.02, 1.8),
    "besselk(0, u)": (0.1, 3),
    "besseli(1, u)/besseli(0, u)": (0.1, 8),
    "gamma(1 + u)": (0.05, 2.5),
    "Si(u)": (0.2, 9),
    "-Ei(-u)": (0.05, 2.5),
    "Min(u, 2*p)": (0.1, 4),
    "q + Abs(u - 2*p)": (0.1, 4),
    "airyai(-u)": (0.1, 5),
    "LambertW(u)": (0.1, 12),
    "exp(u**2)*erfc(u)": (0.02, 4),
    "besseli(0, u)*exp(-u)": (0.05, 6),
    "Max(0, u - p)**(3/2)": (0.1, 4),
}
FUNCTIONS = [sympy.exp, lambda x: sympy.exp(-x), sympy.log, sympy.sin, sympy.cos, sympy.tanh]
FUNCTIONS += [sympy.sqrt, lambda x: x**2, lambda x: 1 + x, lambda x: 1 / (1 + x)]


class Problem(NamedTuple):
    kind: str
    law: sympy.Expr
    X: pd.DataFrame
    y: np.ndarray
    wide: pd.DataFrame
    options: dict


def evaluate(expression, X):
    function = sympy.lambdify(sympy.symbols(list(X)), expression, ["scipy", "numpy"])
    return np.real(function(*X.to_numpy().T)) + np.zeros(len(X))


def curve(kind, table, rng):
    """From 25 to 80 rows, with even noise of 0.3% to 1.5% of the span."""
    text = rng.choice(list(table))
    scale, size = 10 ** rng.uniform(-2, 3, 2)
    numbers = dict(zip("pq", rng.uniform(0.75, 1.3, 2), strict=True))
    law = size * sympy.sympify(text, {**numbers, "u": sympy.Symbol("x") / scale})
    low, high = np.array(table[text]) * scale * rng.uniform(0.9, 1.1)
    X = pd.DataFrame({"x": np.linspace(low, high, rng.integers(25, 81))})
    y = evaluate(law, X)
    y = y + np.ptp(y) * 0.003 * 5 ** rng.random() * rng.standard_normal(len(y))
    wide = pd.DataFrame({"x": np.linspace(low, 2 * high - low, 200)})
    options = {"units": "s", "target_units": "V", "hidden_constants": "auto"}
    return Problem(kind, law, X, y, wide, options)


def expression(rng, operations):
    if not operations:
        return sympy.Symbol(rng.choice(["a", "t"]))
    if rng.random() < 0.5:
        return FUNCTIONS[rng.integers(len(FUNCTIONS))](expression(rng, operations - 1))
    share = rng.integers(operations)
    left, right = expression(rng, share), expression(rng, operations - 1 - share)
    right *= rng.choice([1, round(rng.uniform(0.3, 3), 2)], p=[0.7, 0.3])
    return [left + right, left - right, left * right, left / right][rng.integers(4)]


def tree(rng):
    """From 60 to 200 rows, with noise of 1% of each value. Laws with poles are drawn again."""
    while True:
        law = sympy.Symbol("L") * sympy.nsimplify(
            expression(rng, rng.integers(2, 6)), rational=True
        )
        X, wide = (
            pd.DataFrame(
                rng.uniform([1, 0.2, 0.5], [5, 0.9 * k, 3 * k], (n, 3)), columns=list("Lat")
            )
            for k, n in ((1, rng.integers(60, 201)), (2, 300))
        )
        if len(law.free_symbols) < 3 or law.has(sympy.zoo, sympy.nan):
            continue
        far = np.abs(evaluate(law, wide))
        if np.isfinite(far).all() and far.max() < 30 * np.median(far):
            y = evaluate(law, X) * rng.normal(1, 0.01, len(X))
            options = {"units": {"L": "m", "a": "-", "t": "-"}, "target_units": "m"}
            return Problem("tree", law, X, y, wide, options)


def problem(seed, number):
    """Of five laws, two are curves, two are trees, and one is outside the grammar."""
    rng = np.random.default_rng([seed, number])
    if number % 5 == 4:
        return curve("outside", OUTSIDE, rng)
    return tree(rng) if number % 2 else curve("curve", CURVES, rng)


def is_right(found, problem):
    expected = evaluate(problem.law, problem.wide)
    errors = np.nan_to_num(abs(evaluate(found, problem.wide) - expected), nan=np.inf)
    short = sympy.count_ops(found) <= 2 * sympy.count_ops(problem.law) + 4
    return bool(short and np.mean(errors <= 0.05 * np.ptp(expected)) >= 0.95)


def outcome(model, problem):
    if not model.formulas_ or not (best := model.formulas_[0]).fits:
        return "no formula"
    right = is_right(best.expression.subs(best.constants), problem)
    return f"{'right' if right else 'wrong'}, {'doubted' if best.doubts else 'sure'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laws", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args, rows = parser.parse_args(), []
    for number in range(args.laws):
        one, begun = problem(args.seed, number), time.process_time()
        model = UnitsRegressor(**one.options).fit(one.X, one.y)
        found = model.formulas_[:1]
        rows.append((one.kind, outcome(model, one), time.process_time() - begun))
        print(number, *rows[-1][:2], sympy.N(one.law, 3), *found, sep=" | ", flush=True)
    table = pd.DataFrame(rows, columns=["kind", "outcome", "seconds"])
    print(pd.crosstab(table.kind, table.outcome, margins=True))
    print(f"CPU seconds: median {table.seconds.median():.1f}, most {table.seconds.max():.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
