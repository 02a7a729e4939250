"""The black-body figure of "The passive symmetries of machine learning" (section 5).

Three models learn spectra at five temperatures and predict three others. Given only the speed of
light and Boltzmann's constant, a covariant model has no choice but the Rayleigh-Jeans law. Allowed
one more constant, it finds Planck's.
"""

import argparse
import warnings

import numpy as np
from matplotlib.figure import Figure
from scipy.constants import c, k
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from symlift import UnitsRegressor
from symlift.datasets import make_black_body

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--quick", action="store_true", help="train the network only briefly")
parser.add_argument("--out", default="black_body.png")
args = parser.parse_args()

rng = np.random.default_rng(args.seed)
X, y = make_black_body(random_state=rng)
X_test, y_test = make_black_body([6000, 20_000, 60_000], random_state=rng)

network = MLPRegressor(
    hidden_layer_sizes=(20, 20, 20),
    solver="lbfgs",
    max_iter=100 if args.quick else 5000,
    random_state=args.seed,
)
constants = {"c": f"{c} m/s", "k": f"{k} J/K"}
models = {
    "plain network": TransformedTargetRegressor(
        make_pipeline(FunctionTransformer(np.log), StandardScaler(), network),
        func=np.log,
        inverse_func=np.exp,
    ),
    "covariant": UnitsRegressor(constants=constants),
    "covariant, with a found constant": UnitsRegressor(
        constants=constants, hidden_constants="auto"
    ),
}

figure = Figure(figsize=(7, 5), layout="constrained")
axes = figure.subplots()
wavelength, temperature = X_test.to_numpy().T
axes.loglog(wavelength, y_test, "k.", label="test data at 6000, 20 000 and 60 000 K")
for (name, model), style in zip(models.items(), ("C1--", "C2:", "C0-"), strict=True):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        predicted = model.fit(X, y).predict(X_test)
    print(f"{name:34} RMSE in ln B {np.sqrt(np.mean(np.log(predicted / y_test) ** 2)):.3f}")
    for i, value in enumerate(np.unique(temperature)):
        rows = temperature == value
        axes.loglog(wavelength[rows], predicted[rows], style, label=None if i else name)
axes.set(xlabel="wavelength [m]", ylabel="radiance [W/m³/sr]", ylim=(3e5, 1e21))
axes.legend(frameon=False)
figure.savefig(args.out, dpi=150)

print(*models["covariant, with a found constant"].hidden_constants_, sep="\n")
print(f"Wrote {args.out}")
