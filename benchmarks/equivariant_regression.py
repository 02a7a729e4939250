"""EquivariantRegressor beside an e3nn network and a plain one, on 1000 samples, tested on 2000.

The e3nn network trains for as long as symlift did, and for at least 10 s. It takes the cases in
three dimensions that have no particles.

python benchmarks/equivariant_regression.py [--seed N] [--no-peer] [CASE ...]
"""

import argparse
import time
import warnings

import numpy as np
from equivariant_peers import train_e3nn
from numpy.linalg import norm
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from symlift import EquivariantRegressor

N, TRAIN = 3000, 1000
V, S, T = ["vector"], ["scalar"], ["tensor"]


def dot(a, b):
    return (a * b).sum(-1)


def o5(rng):
    a, b = rng.normal(size=(2, N, 5))
    y = np.sin(norm(a, axis=1)) - norm(b, axis=1) ** 3 / 2
    y += dot(a, b) / norm(a, axis=1) / norm(b, axis=1)
    return [a, b], y, {"inputs": V * 2, "output": "scalar", "dim": 5}


def inertia(rng):
    m, x = np.log1p(np.exp(rng.normal(size=(N, 5)))), rng.normal(size=(N, 5, 3))
    y = dot(m, dot(x, x))[:, None, None] * np.eye(3) - (m[..., None] * x).mT @ x
    return [m, x], y, {"inputs": S * 5 + V * 5, "output": "tensor"}


def dipole(rng):
    """The field of a dipole, outside a core."""
    m, u = rng.normal(size=(2, N, 3))
    u, r = u / norm(u, axis=1)[:, None], rng.uniform(0.5, 2, (N, 1))
    y = (3 * u * dot(m, u)[:, None] - m) / r**3
    return [m, r * u], y, {"inputs": V * 2, "output": "vector"}


def waves(rng):
    """No short sum of monomials comes near this one."""
    a, b, c = rng.normal(size=(3, N, 3))
    y = np.sin(dot(a, b))[:, None] * c + np.exp(-dot(a - c, a - c) / 4)[:, None] * b
    return [a, b, c], y, {"inputs": V * 3, "output": "vector"}


def gyration(rng):
    """A saturating Lorentz force, with a pseudovector among the inputs."""
    v, field = rng.normal(size=(2, N, 3))
    y = np.tanh(norm(field, axis=1))[:, None] * np.cross(v, field)
    y -= np.exp(-(dot(v, field) ** 2))[:, None] * v
    return [v, field], y, {"inputs": [*V, "pseudovector"], "output": "vector"}


def stress(rng):
    """The von Mises stress times the unit traction on a plane."""
    t, n = rng.normal(size=(N, 3, 3)), rng.normal(size=(N, 3))
    t = (t + t.mT) / 2
    deviator = t - np.trace(t, axis1=1, axis2=2)[:, None, None] * np.eye(3) / 3
    y = norm(deviator, axis=(1, 2))[:, None] * (t @ n[..., None])[..., 0] / norm(n, axis=1)[:, None]
    return [t, n], y, {"inputs": T + V, "output": "vector"}


def cluster(rng):
    """A screened pair energy of six charges, anywhere in space."""
    charge, x = rng.uniform(-1, 1, (N, 6)), rng.normal(size=(N, 6, 3))
    i, j = np.triu_indices(6, 1)
    y = (charge[:, i] * charge[:, j] * np.exp(-norm(x[:, i] - x[:, j], axis=2))).sum(1)
    options = {"translation_invariant": True, "interchangeable": [(k, 6 + k) for k in range(6)]}
    x += rng.normal(0, 5, (N, 1, 3))
    return [charge, x], y, {"inputs": S * 6 + V * 6, "output": "scalar", **options}


def hidden_axis(rng):
    """A saturating response about an axis that the model is not told, in four dimensions."""
    (a, b), axis = rng.normal(size=(2, N, 4)), rng.normal(size=4)
    axis /= norm(axis)
    y = np.tanh(a @ axis) * norm(b, axis=1) + np.cos(b @ axis)
    return [a, b], y, {"inputs": V * 2, "output": "scalar", "dim": 4, "hidden_vectors": "auto"}


def noisy_o5(rng):
    """The first case with noise of variance 0.01 on the training targets."""
    parts, y, options = o5(rng)
    y[:TRAIN] += rng.normal(0, 0.1, TRAIN)
    return parts, y, options


CASES = {
    f.__name__: f
    for f in (o5, inertia, dipole, waves, gyration, stress, cluster, hidden_axis, noisy_o5)
}


def measure(model, X, y):
    start = time.process_time()
    model.fit(X[:TRAIN], y[:TRAIN])
    seconds = time.process_time() - start
    return f"{np.mean((model.predict(X[TRAIN:]) - y[TRAIN:]) ** 2):9.2g} {seconds:5.1f} s", seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'test MSE':12} {'variance':>9} {'equivariant':>17} {'plain network':>17} {'e3nn':>9}")
    for name in args.cases:
        parts, y, options = CASES[name](np.random.default_rng(args.seed))
        X, y = np.hstack([part.reshape(N, -1) for part in parts]), y.reshape(N, -1).squeeze()
        model = EquivariantRegressor(**options, random_state=0)
        figures, seconds = measure(model, X, y)
        line = f"{name:12} {y.var():9.2g} {figures}"
        if not args.no_peer:
            plain = MLPRegressor(
                hidden_layer_sizes=(64, 64),
                solver="lbfgs",
                alpha=0.1,
                max_iter=1000,
                random_state=0,
            )
            peer = TransformedTargetRegressor(
                make_pipeline(StandardScaler(), plain), transformer=StandardScaler()
            )
            line += f" {measure(peer, X, y)[0]}"
            if model.dim == 3 and not model.interchangeable:
                kinds = model.inputs, [model.output]
                predict = train_e3nn(*kinds, X[:TRAIN], y[:TRAIN], max(seconds, 10))
                line += f" {np.mean((predict(X[TRAIN:]) - y[TRAIN:]) ** 2):9.2g}"
        print(line, model.hidden_evidence_ or "", flush=True)


if __name__ == "__main__":
    main()
