"""Two routes to the direction of gravity in a springy double pendulum.

LieAlgebraFinder sees only states, with no order in time and no word that the columns are vectors.
It finds an O(2), which fixes one axis. EquivariantDynamics sees motion, and learns the one constant
vector that an O(3)-equivariant law needs. The axis and the vector agree: a passive symmetry plus a
hidden vector leaves the active symmetry that fixes the vector.
"""

import argparse

import numpy as np
from scipy.linalg import subspace_angles
from scipy.stats import special_ortho_group

from symlift import EquivariantDynamics, LieAlgebraFinder
from symlift.datasets import make_pendulum

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--quick", action="store_true", help="a small run of a few seconds")
args = parser.parse_args()
n_swings, n_train = (3000, 20) if args.quick else (10_000, 200)

rng = np.random.default_rng(args.seed)
gravity = special_ortho_group.rvs(3, random_state=rng)[0]

swings = make_pendulum(n_swings, 8, dt=1.0, gravity=gravity, warm_up=4, random_state=rng)
states = np.concatenate([swings.q, swings.p], axis=2).reshape(-1, 12)
finder = LieAlgebraFinder(random_state=rng).fit(states, groups=np.arange(n_swings).repeat(8))
print(finder.verdict_)
for reflection in finder.reflections_:
    print(f"  {reflection.name}: {reflection.status}")
if finder.name_ != "so(2)":
    raise SystemExit("The rotation about gravity was not confirmed; try more swings.")
# One direction is fixed in each of the four vectors. Their common axis is the leading one.
axis = np.linalg.svd(finder.fixed_directions_.reshape(-1, 3)).Vh[0]

train = make_pendulum(n_train, 5, gravity=gravity, warm_up=30, random_state=rng)
model = EquivariantDynamics(hidden_vectors=1, max_iter=0, random_state=args.seed)
(hidden,) = model.fit(train.q, train.p, train.dt).hidden_vectors_
print(f"The learned dynamics have the symmetry {model.active_symmetry_}.")

for name, vector in {"gravity": gravity, "fixed axis": axis, "hidden vector": hidden}.items():
    print(f"{name:14}", (vector * np.sign(vector @ gravity)).round(4))
angle = np.degrees(subspace_angles(axis[:, None], hidden[:, None])[0])
print(f"The fixed axis and the hidden vector are {angle:.2f}° apart.")
if angle > 2:
    raise SystemExit("The two routes disagree.")
