"""EquivariantDynamics from noisy positions alone, beside an e3nn network given the same time.

Each fit sees 12 trajectories of 150 frames at uneven times, with noise of 0.001. The error is the
median distance from the truth, over 20 new trajectories, 2 time units after their first 30 frames.
The peer learns the accelerations of smoothing splines, and starts from the true state.

python benchmarks/equivariant_forecasts.py [--seed N] [--no-peer] [CASE ...]
"""

import argparse
import time

import numpy as np
from equivariant_peers import train_e3nn
from numpy.linalg import norm
from scipy.integrate import solve_ivp
from scipy.interpolate import make_smoothing_spline

from symlift import EquivariantDynamics

NOISE, SEEN, AHEAD = 1e-3, 30, 2.0
CASES = {
    "duffing": lambda q, v, r: -q * (1 + r**2) - 0.2 * v,
    # The others are no finite sum of the model's monomials.
    "gaussian_well": lambda q, v, r: -6 * q * np.exp(-(r**2) / 2) - 0.3 * q,
    "rippled_drag": lambda q, v, r: -q * (2 + np.sin(3 * r)) - 0.2 * np.tanh(r) * v,
}


def simulate(law, rng, n, times):
    """States of the shape (n, steps, 6)."""

    def flow(_, state):
        q, v = np.hsplit(state.reshape(n, 6), 2)
        return np.c_[v, law(q, v, norm(q, axis=1, keepdims=True))].ravel()

    start = rng.normal(0, 0.6, 6 * n)
    path = solve_ivp(flow, (0, times[-1]), start, "DOP853", times, rtol=1e-10, atol=1e-10).y
    return path.reshape(n, 6, -1).swapaxes(1, 2)


def peer_forecast(q, times, starts, seconds):
    spline = make_smoothing_spline(times, q, axis=1)
    place, velocity, acceleration = (spline(times[3:-3], k).reshape(-1, 3) for k in range(3))
    law = train_e3nn(["vector"] * 2, ["vector"], np.c_[place, velocity], acceleration, seconds)

    def flow(_, state):
        return np.c_[state.reshape(-1, 6)[:, 3:], law(state.reshape(-1, 6))].ravel()

    return solve_ivp(flow, (0, AHEAD), starts.ravel(), rtol=1e-5).y[:, -1].reshape(-1, 6)[:, :3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    for name in args.cases:
        rng = np.random.default_rng(args.seed)
        times = np.cumsum(rng.uniform(0.02, 0.08, 150))
        q = rng.normal(simulate(CASES[name], rng, 12, times)[..., :3], NOISE)
        at = times[SEEN - 1] + AHEAD
        test = simulate(CASES[name], rng, 20, np.r_[times[:SEEN], at])
        start = time.process_time()
        model = EquivariantDynamics(random_state=0).fit(q[:, :, None], times=times)
        seconds = time.process_time() - start
        seen = rng.normal(test[:, :SEEN, None, :3], NOISE)
        ends = {"symlift": model.forecast(seen, times[:SEEN], [at])[:, 0, 0]}
        if not args.no_peer:
            ends["e3nn"] = peer_forecast(q, times, test[:, SEEN - 1], max(seconds, 10))
        errors = [
            f"{k} {np.median(norm(end - test[:, -1, :3], axis=1)):.2g}" for k, end in ends.items()
        ]
        print(f"{name:14}", *errors, f"fit {seconds:.1f} s", model.formula_ or "", flush=True)


if __name__ == "__main__":
    main()
