"""A given formula, fitted without starting values, beside lmfit (pip install lmfit).

    python benchmarks/units_given.py [FOLDER of NIST's .dat files]

With a folder, it takes those of NIST's nonlinear regression problems that it knows. Without one, it
simulates data for other formulas. A fit counts if its sum of squares is within 0.01% of the least:
NIST's certified one, or that which lmfit reaches from the true parameters. lmfit starts once with
every parameter at 1, and once from a guess: NIST's first, or the truth times up to 3 either way.
"""

import re
import sys
import time
import warnings
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
import sympy

from symlift import UnitsRegressor

CUBICS = "(b1 + b2*x + b3*x**2 + b4*x**3)/(1 + b5*x + b6*x**2 + b7*x**3)"
PEAKS = "b1*exp(-b2*x) + b3*exp(-(x - b4)**2/b5**2) + b6*exp(-(x - b7)**2/b8**2)"
WAVES = "b1 + b2*cos(2*pi*x/b4) + b3*sin(2*pi*x/b4) + b5*cos(2*pi*x/b7) + b6*sin(2*pi*x/b7)"
NIST = {
    "BoxBOD": "b1*(1 - exp(-b2*x))",
    "Chwirut1": "exp(-b1*x)/(b2 + b3*x)",
    "DanWood": "b1*x**b2",
    "Eckerle4": "b1/b2*exp(-((x - b3)/b2)**2/2)",
    "Gauss1": PEAKS,
    "Hahn1": CUBICS,
    "Kirby2": "(b1 + b2*x + b3*x**2)/(1 + b4*x + b5*x**2)",
    "Lanczos3": "b1*exp(-b2*x) + b3*exp(-b4*x) + b5*exp(-b6*x)",
    "MGH10": "b1*exp(b2/(x + b3))",
    "MGH17": "b1 + b2*exp(-x*b4) + b3*exp(-x*b5)",
    "Misra1a": "b1*(1 - exp(-b2*x))",
    "Rat42": "b1/(1 + exp(b2 - b3*x))",
    "Thurber": CUBICS,
}
# The formula, its parameters, the range and number of the rows, and the noise.
SIMULATED = [
    ("b1*(b2 + x)**(-1/b3)", [-2500, 47, 0.93], (7.4, 12.3, 154), 0.002),
    (WAVES, [10.5, -1.6, 0.5, 44.3, 0.2, 1.5, 26.9], (1, 168, 168), 2.2),
    (PEAKS, [99, 0.011, 101, 112, 23, 74, 148, 20], (1, 250, 250), 2.3),
    ("b1*(x**2 + x*b2)/(x**2 + x*b3 + b4)", [0.19, 0.19, 0.12, 0.14], (0.06, 4, 11), 0.002),
    ("b1/(1 + exp(b2 - b3*x))**(1/b4)", [700, 5.3, 0.76, 1.3], (1, 15, 15), 20),
    ("b1 - b2*x - atan(b3/(x - b4))/pi", [0.2, -6e-6, 1200, -180], (-4900, -460, 25), 0.005),
    ("b1*(1 - (1 + 2*b2*x)**(-1/2))", [636, 2.1e-4], (78, 760, 14), 0.06),
    (
        "b1*exp(-b2*x) + b3*exp(-b4*x) + b5*exp(-b6*x)",
        [0.1, 1, 0.86, 3, 1.6, 5],
        (0, 1.15, 24),
        1e-6,
    ),
    ("b1*exp(-x/b2)*cos(b3*x + b4) + b5", [3, 2e-3, 4e4, 1, 0.5], (0, 4e-3, 300), 0.05),
    (
        "b1/(1 + ((x - b2)/b3)**2) + b4/(1 + ((x - b5)/b6)**2)",
        [5, 2868, 2, 3, 2877, 3],
        (2850, 2900, 200),
        0.1,
    ),
    ("b1*(sin(b2*(x - b3))/(b2*(x - b3)))**2", [8, 0.9, 11.3], (0, 25, 100), 0.05),
    ("b1*(1 + erf((x - b2)/b3)) + b4", [2, 61, 0.7, 0.3], (50, 70, 60), 0.03),
]


def function_of(text, count):
    compiled = sympy.lambdify(sympy.symbols(f"x b1:{count + 1}"), sympy.sympify(text), "scipy")
    return lambda x, numbers: compiled(x, *numbers)


def with_lmfit(function, start, x, y):
    """The sum of squares that it reaches."""
    parameters = lmfit.create_params(**{f"b{i}": float(value) for i, value in enumerate(start)})
    try:
        found = lmfit.minimize(lambda p: function(x, p.valuesdict().values()) - y, parameters)
    except ValueError:  # it stops where the formula has no value
        return np.inf
    return found.chisqr


def problems(folder):
    """The name, formula, rows, least sum of squares and guess of each."""
    rng = np.random.default_rng(0)
    for text, truth, rows, noise in [] if folder else SIMULATED:
        function, x = function_of(text, len(truth)), np.linspace(*rows)
        y = function(x, truth) + noise * rng.standard_normal(len(x))
        guess = truth * 3 ** rng.uniform(-1, 1, len(truth))
        yield text[:40], text, x, y, with_lmfit(function, truth, x, y), guess
    for name, text in NIST.items() if folder else []:
        content = (path := Path(folder, f"{name}.dat")).read_text()
        guess = np.array(re.findall(r"b\d+ =\s+(\S+)", content), float)
        least = float(re.search(r"Residual Sum of Squares:\s+(\S+)", content)[1])
        yield name, text, *np.loadtxt(path, skiprows=60).T[::-1], least, guess


def main(folder=None):
    rows = {}
    for name, text, x, y, least, guess in problems(folder):
        function, begun = function_of(text, len(guess)), time.process_time()
        model = UnitsRegressor("-", "-", formula=text).fit({"x": x}, y)
        squares = {"symlift": np.sum((model.predict({"x": x}) - y) ** 2)}
        middle = time.process_time()
        squares["lmfit from a guess"] = with_lmfit(function, guess, x, y)
        seconds = {"symlift's s": middle - begun, "lmfit's s": time.process_time() - middle}
        squares["lmfit from 1"] = with_lmfit(function, np.ones(len(guess)), x, y)
        rows[name] = {key: value <= 1.0001 * least for key, value in squares.items()} | seconds
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(3).to_string(), table.iloc[:, :3].sum(), table.iloc[:, 3:].median(), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
