"""EquivariantDynamics on several force laws, beside a plain network that predicts the next state.

Each fit sees 500 trajectories of 5 states. The error is the geometric mean, over 100 new starts
and 150 steps, of |predicted − true| / (|predicted| + |true|).

python benchmarks/equivariant_dynamics.py [--seed N] [--no-peer] [CASE ...]
"""

import argparse
import time
import warnings

import numpy as np
from numpy.linalg import norm
from scipy.integrate import solve_ivp
from scipy.linalg import subspace_angles
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from symlift import EquivariantDynamics
from symlift.datasets import make_pendulum

DT = 0.2


def pendulum(rng, dim=3, stiffness=(1, 2), noise=0.0):
    gravity = rng.normal(size=dim)
    options = {"gravity": gravity / norm(gravity), "stiffness": stiffness, "random_state": rng}
    train = make_pendulum(500, 5, warm_up=144, noise=noise, **options)
    test = make_pendulum(100, 151, **options)
    return (train.q, train.p), (test.q, test.p), {"hidden_vectors": 1}, gravity


def simulated(rng, velocity, force, places, options, axis=None):
    def run(n, n_steps):
        shape = (2, n, *places.shape)
        start = np.stack([rng.normal(places, 0.2, shape[1:]), rng.normal(0, 0.3, shape[1:])])

        def flow(_, state):
            q, p = state.reshape(shape)
            return np.stack([velocity(p), force(q)]).ravel()

        times = DT * np.arange(n_steps)
        path = solve_ivp(flow, (0, times[-1]), start.ravel(), "DOP853", times, rtol=1e-9, atol=1e-9)
        return np.moveaxis(path.y.reshape(*shape, -1), -1, 2)

    window = rng.integers(0, 46, (500, 1)) + np.arange(5)
    return run(500, 50)[:, np.arange(500)[:, None], window], run(100, 151), options, axis


def pair_force(q, strength):
    """The sum over j of strength(r²) · (q_j − q_i)."""
    gaps = q[:, None] - q[:, :, None]
    return (strength((gaps**2).sum(-1))[..., None] * gaps).sum(2)


def stars(rng):
    """Three unequal masses under softened gravity."""
    mass = np.array([1.0, 1.5, 2.0])

    def force(q):
        return pair_force(q, lambda r2: 0.5 * np.outer(mass, mass) / (r2 + 1) ** 1.5)

    options = {"translation_invariant": True}
    return simulated(rng, lambda p: p / mass[:, None], force, np.eye(3), options)


def trapped(rng):
    """Six like particles in a plane, in a harmonic trap, with a Gaussian repulsion."""
    angles = np.arange(6) * np.pi / 3
    ring = np.c_[np.cos(angles), np.sin(angles)]

    def force(q):
        return pair_force(q, lambda r2: -np.exp(-r2)) - q

    return simulated(rng, lambda p: p, force, ring, {"interchangeable": True})


def relativistic(rng):
    """A fast particle in a quartic well, with a periodic potential along a hidden axis."""
    axis = rng.normal(size=3)
    axis /= norm(axis)

    def velocity(p):
        return p / np.sqrt(1 + (p**2).sum(-1, keepdims=True))

    def force(q):
        return -q * (q**2).sum(-1, keepdims=True) - np.sin(2 * q @ axis)[..., None] * axis

    return simulated(rng, velocity, force, np.ones((1, 3)) / 2, {"hidden_vectors": "auto"}, axis)


CASES = {
    "pendulum": pendulum,
    "noisy": lambda rng: pendulum(rng, noise=0.01),
    "chain": lambda rng: pendulum(rng, dim=2, stiffness=(3, 2, 2, 1, 1)),
    "stars": stars,
    "trapped": trapped,
    "relativistic": relativistic,
}


def rollout_error(predicted, true):
    miss, *sizes = (np.sqrt((z**2).sum((0, 3, 4))) for z in (predicted - true, predicted, true))
    return np.exp(np.log(miss / sum(sizes)).mean())


def plain_rollout(train, start, n_steps):
    states = np.moveaxis(train, 0, 2).reshape(500, 5, -1)
    steps = np.diff(states, axis=1).reshape(2000, -1)
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64),
        activation="tanh",
        solver="lbfgs",
        max_iter=1000,
        random_state=0,
    )
    network.fit(states[:, :-1].reshape(2000, -1), steps / steps.std())
    path = [np.moveaxis(start, 0, 1).reshape(start.shape[1], -1)]
    for _ in range(n_steps):
        path.append(path[-1] + steps.std() * network.predict(path[-1]))
    return np.reshape(path[1:], (n_steps, -1, 2, *start.shape[2:])).transpose(2, 1, 0, 3, 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in args.cases:
        train, test, options, axis = CASES[name](np.random.default_rng(args.seed))
        train, test, start = np.array(train), np.array(test), time.process_time()
        model = EquivariantDynamics(**options, random_state=0).fit(*train, dt=DT)
        seconds = time.process_time() - start
        error = rollout_error(np.array(model.rollout(*test[:, :, 0], 150)), test[:, :, 1:])
        line = f"{name:13} error {error:.2g}, fit {seconds:.1f} s"
        if axis is not None:
            line += f", axis {subspace_angles(model.hidden_vectors_.T, axis[:, None])[0]:.2g} rad"
        if not args.no_peer:
            error = rollout_error(plain_rollout(train, test[:, :, 0], 150), test[:, :, 1:])
            line += f"; plain network {error:.2g}"
        print(line, model.hidden_evidence_ or "", flush=True)


if __name__ == "__main__":
    main()
