"""UnitsRegressor on laser-melting depths, beside the published keyhole number.

    python benchmarks/units_keyhole.py dataset_keyhole.csv

The file is that of the PyDimension project (MIT licence), with 90 experiments on three alloys.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict

from symlift import UnitsRegressor

UNITS = {
    "etaP": "W",
    "Vs": "m/s",
    "r0": "m",
    "alpha": "m^2/s",
    "rho": "kg/m^3",
    "cp": "J/(kg*K)",
    "Tl-T0": "K",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path")
runs = pd.read_csv(parser.parse_args().path)
X, depth, aspect = runs[list(UNITS)], runs.e, runs.e / runs.r0
heat = runs["Tl-T0"] * runs.rho * runs.cp
keyhole_number = (runs.etaP / (heat * np.sqrt(runs.alpha * runs.Vs * runs.r0**3))).to_frame()
model = UnitsRegressor(UNITS, "m")

print("R^2 of depth/radius: UnitsRegressor, then a line in the keyhole number")
splits = {f"5 folds, seed {s}": KFold(5, shuffle=True, random_state=s).split(X) for s in range(3)}
splits["each alloy left out"] = LeaveOneGroupOut().split(X, groups=runs.source)
for name, split in splits.items():
    folds = list(split)
    ours = cross_val_predict(model, X, depth, cv=folds) / runs.r0
    published = cross_val_predict(LinearRegression(), keyhole_number, aspect, cv=folds)
    print(f"  {name:20} {r2_score(aspect, ours):.4f}  {r2_score(aspect, published):.4f}")

law = model.fit(X, depth).law_
print(law)
if law.expression and law.groups:
    number, scaled = model.collapse(X, depth).to_numpy().T
    fitted = law.expression.evaluate({"Pi": number}) / scaled * aspect
    line = LinearRegression().fit(keyhole_number, aspect)
    print(f"In sample: {r2_score(aspect, fitted):.4f}  {line.score(keyhole_number, aspect):.4f}")
    print(f"The published form: e = ({line.coef_[0]:.4f}*Ke {line.intercept_:+.4f}) * r0")
