"""Short cold runs without the critics, of which the best becomes the start of training.

A cold run ends in a poor minimum more often than not: two stretches of the lattice are joined at
the wrong ends, or one site is doubled and another left out. No small step mends these, but each
shows in the loss. Without the critics a run is cheap enough to repeat.
"""

import math
from collections.abc import Callable

import numpy as np
import torch

from symlift._lifting.neural.checkpoint import Checkpoint, Progress
from symlift._lifting.neural.entropy import gaussian_invariance
from symlift._lifting.neural.run import Run
from symlift._lifting.neural.trainer import Trainer

_SEAMLESS = 0.15  # Gaussian invariance loss, between the noise of training and that of a seam


def is_unfinished(saved: Progress | None) -> bool:
    """Whether a run was saved before its rehearsals had ended, or not at all."""
    return saved is None or "rehearsals_left" in saved.state


def rehearse(
    new_trainer: Callable[[int], Trainer],
    count: int,
    axes: np.ndarray,
    saved: Progress | None,
    checkpoint: Checkpoint,
    verbose: bool,
) -> np.ndarray:
    """The lifting matrix with the least loss in ``count`` runs, or fewer if it is seamless.

    ``new_trainer`` takes a run's number. The best matrix so far is saved after each run.
    """
    first = {"rehearsals_left": count, "loss": math.inf, "matrix": np.eye(len(axes)), "axes": axes}
    state = saved.state if saved else {name: np.asarray(value) for name, value in first.items()}
    checkpoint.write(Progress(0, state, {}))  # a file that cannot be written should fail now
    while state["rehearsals_left"]:
        left = int(state["rehearsals_left"]) - 1
        run = Run(new_trainer(count - left), axes, None)
        if run.finish(Checkpoint(None, {}, math.inf, writes=False), verbose, "Rehearsing"):
            curve = run.good.history["loss"]
            loss = curve[-max(len(curve) // 10, 1) :].mean()
            if loss < state["loss"]:
                state = state | {"loss": np.asarray(loss), "matrix": run.matrix(math.inf)}
                left *= not _is_seamless(run.trainer)
        state = state | {"rehearsals_left": np.asarray(left)}
        checkpoint.write(Progress(0, state, {}))
    return state["matrix"]


@torch.no_grad()
def _is_seamless(trainer: Trainer) -> bool:
    objective = trainer.objective
    matrix = objective.lift.matrix()
    loss = gaussian_invariance(matrix * objective.variances @ matrix.T, objective.lift.shape)
    return bool(trainer.team.from_first(loss) < _SEAMLESS)
