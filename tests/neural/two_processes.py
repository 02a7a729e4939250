"""What each process of the torchrun test runs."""

import os

import numpy as np

from symlift import InputError, NeuralSettings, SymmetryLift, datasets, metrics

rank = int(os.environ["RANK"])
data = datasets.mix(datasets.make_bumps(10_000, 5, random_state=0), "rotation", 0)
settings = NeuralSettings(max_iter=200, checkpoint="run.npz")
model = SymmetryLift((5,), "orthogonal", solver="neural", neural=settings, random_state=0)
model.fit(data.X)

refusal = ""
try:
    SymmetryLift((5,), "orthogonal", solver="neural", random_state=rank).fit(data.X)
except InputError as error:
    refusal = str(error)

np.savez(
    f"rank{rank}.npz",
    # Snapshots are each process's own, so they agree only if the gradients were averaged.
    snapshots=model.history_["snapshots"],
    components=model.components_,
    score=metrics.generator_score(model.generators_, data.mixing, (5,), False),
    refusal=refusal,
)
