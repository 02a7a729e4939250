"""The springy double pendulum with gravity known, left out, and learned.

Redraws the right panel of figure 2 of "The passive symmetries of machine learning".
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.linalg import subspace_angles

from symlift import EquivariantDynamics
from symlift.datasets import make_pendulum

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="pendulum.png", help="where to write the figure")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--quick", action="store_true", help="a small run of a few seconds")
args = parser.parse_args()
n_train, n_test, n_steps, max_iter = (20, 3, 5, 0) if args.quick else (500, 100, 150, 1000)

rng = np.random.default_rng(args.seed)
train = make_pendulum(n_train, 5, warm_up=144, random_state=rng)
test = make_pendulum(n_test, n_steps + 1, random_state=rng)
truth = np.stack([test.q, test.p])[:, :, 1:]

models = {
    "known-g": EquivariantDynamics(known_vectors=train.gravity),
    "no-g": EquivariantDynamics(),
    "learned-g": EquivariantDynamics(hidden_vectors=1),
}
figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
axes.set(xlabel="time", ylabel="relative error of the state", yscale="log")
times = test.dt * np.arange(1, n_steps + 1)
for name, model in models.items():
    model.set_params(max_iter=max_iter, random_state=args.seed).fit(train.q, train.p, train.dt)
    rolled = np.stack(model.rollout(test.q[:, 0], test.p[:, 0], n_steps))
    # The paper's equation 9, for each trajectory and step.
    miss, *sizes = (np.sqrt((z**2).sum((0, 3, 4))) for z in (rolled - truth, rolled, truth))
    log_error = np.log(miss / sum(sizes))
    axes.plot(times, np.exp(log_error.mean(0)), label=name)
    axes.fill_between(times, *np.exp(np.quantile(log_error, [0.25, 0.75], axis=0)), alpha=0.2)
    print(f"{name:10} error {np.exp(log_error.mean()):.2g}, symmetry {model.active_symmetry_}")

learned = models["learned-g"]
angle = subspace_angles(learned.hidden_vectors_.T, train.gravity[:, None])[0]
print(learned.hidden_evidence_)
print(f"The learned axis is {angle:.2g} rad from gravity.")
axes.legend()
figure.savefig(args.out, dpi=150)
print(f"Wrote {args.out}")
