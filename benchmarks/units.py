"""Accuracy and speed of UnitsRegressor on made-up tables, beside gradient boosting.

python benchmarks/units.py [speed] [cost] [black_body] [coverage]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy.constants import c, k
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

from symlift import UnitsRegressor
from symlift.datasets import make_black_body

PIPE_UNITS = {"v": "m/s", "D": "m", "L": "m", "roughness": "m", "rho": "kg/m^3", "mu": "Pa*s"}


def pipe_flow(n, rng, noise=0.02, outliers=0.0):
    """Pressure drops from laminar to rough turbulent flow (Churchill's friction factor)."""
    logs = rng.uniform([-2, -2.5, 0, -6, 2.8, -3.5], [1, -0.5, 2, -4, 3.2, -1], (n, 6))
    X = pd.DataFrame(10**logs, columns=list(PIPE_UNITS))
    reynolds = X.rho * X.v * X.D / X.mu
    a = (-2.457 * np.log((7 / reynolds) ** 0.9 + 0.27 * X.roughness / X.D)) ** 16
    friction = 8 * ((8 / reynolds) ** 12 + (a + (37530 / reynolds) ** 16) ** -1.5) ** (1 / 12)
    drop = friction * X.L / X.D * X.rho * X.v**2 / 2
    stray = rng.random(n) < outliers
    return X, drop * np.exp(rng.normal(0, np.where(stray, 2, noise)))


def log_error(predicted, actual):
    return np.sqrt(np.mean(np.log(predicted / actual) ** 2))


def speed():
    print("Pipe flow with 2% noise and 2% gross outliers")
    print("Relative error against the true law: the median, and the 99% and 99.9% points")
    rng = np.random.default_rng(0)
    X_test, y_test = pipe_flow(5000, rng, noise=0)
    boosting = HistGradientBoostingRegressor(loss="absolute_error", max_iter=500, random_state=0)
    models = {
        "UnitsRegressor": UnitsRegressor(PIPE_UNITS, "Pa"),
        "boosting inside UnitsRegressor": UnitsRegressor(PIPE_UNITS, "Pa", estimator=boosting),
        "boosting on ln y": TransformedTargetRegressor(boosting, func=np.log, inverse_func=np.exp),
    }
    for n in (300, 100_000):
        X, y = pipe_flow(n, rng, outliers=0.02)
        for name, model in models.items():
            begun = time.process_time()
            model.fit(X, y)
            seconds = time.process_time() - begun
            errors = np.quantile(np.abs(model.predict(X_test) / y_test - 1), [0.5, 0.99, 0.999])
            print(f"  {n:7} rows  {name:32} {errors.round(4)}  {seconds:5.1f} CPU s", flush=True)


def cost():
    print("Pipe flow: the median CPU seconds of a fit, which searches for no formula")
    UnitsRegressor(PIPE_UNITS, "Pa").fit(*pipe_flow(30, np.random.default_rng(0)))  # the imports
    for n, repeats in ((60, 9), (300, 5), (3000, 3), (100_000, 3)):
        seconds = []
        for rng in map(np.random.default_rng, range(repeats)):
            X, y = pipe_flow(n, rng, outliers=0.02)
            begun = time.process_time()
            UnitsRegressor(PIPE_UNITS, "Pa").fit(X, y)
            seconds.append(time.process_time() - begun)
        print(f"  {n:7} rows  {np.median(seconds):5.2f}", flush=True)


def black_body():
    print("Black body: seed, RMSE in ln B, that of Planck's law itself, and whether h is found")
    tested = [6000, 20_000, 60_000]
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model = UnitsRegressor(
            constants={"c": f"{c} m/s", "k": f"{k} J/K"}, hidden_constants="auto"
        )
        model.fit(*make_black_body(random_state=rng))
        X, y = make_black_body(tested, random_state=rng)
        truth = X.merge(pd.concat(make_black_body(tested, noise=0), axis=1), "left").iloc[:, -1]
        found = [constant.equivalent_to("J*s") for constant in model.hidden_constants_] == [True]
        print(f"  {seed}  {log_error(model.predict(X), y):.3f}  {log_error(truth, y):.3f}  {found}")


def coverage():
    print("Pipe flow with 5% noise: the share of new rows in the 95% interval, over 8 seeds")
    for n in (20, 60, 200):
        shares = []
        for rng in map(np.random.default_rng, range(8)):
            model = UnitsRegressor(PIPE_UNITS, "Pa").fit(*pipe_flow(n, rng, noise=0.05))
            X, y = pipe_flow(2000, rng, noise=0.05)
            low, high = model.predict_interval(X).T
            shares.append(((low < y) & (y < high)).mean())
        print(f"  {n:4} rows  mean {np.mean(shares):.3f}, least {min(shares):.3f}", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*beyond the dimensionless groups")
    parts = {part.__name__: part for part in (speed, cost, black_body, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        parts[name]()
