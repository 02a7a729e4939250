"""The training loop, with its history, checkpoints and guard against NaN."""

import math

import numpy as np
import torch

from symlift._core.progress import progress
from symlift._lifting.neural.checkpoint import Checkpoint, Progress
from symlift._lifting.neural.objective import CURVES
from symlift._lifting.neural.trainer import Trainer

_BLOCK = 25  # steps between looks at the losses, each of which waits for the device
_MAX_BLOCKS = 1000  # points of a loss curve, which bounds the size of the history
_SNAPSHOTS = 8  # copies of the lifting matrix, as many as a figure shows


class Run:
    """Takes a trainer through its steps. ``good`` is the last state in which all was finite."""

    def __init__(self, trainer: Trainer, axes: np.ndarray, saved: Progress | None) -> None:
        self.trainer, self.axes = trainer, axes
        first, self.n_steps = trainer.schedule.first, trainer.schedule.n_steps
        if saved is not None:
            trainer.restore(saved.state)
            self.good = saved
            return
        history = {name: np.empty(0) for name in (*CURVES, "rank")} | {
            "step": np.empty(0, int),
            "snapshot_steps": np.full(1, first),
            "snapshots": self.matrix(trainer.schedule(first).bandwidth)[None].astype(np.float32),
        }
        self.good = Progress(first, trainer.state() | {"axes": axes}, history)

    def finish(self, checkpoint: Checkpoint, verbose: bool, label: str = "Training") -> bool:
        """Train to the last step and return True, or return False on meeting a NaN."""
        block = max(_BLOCK, self.n_steps // _MAX_BLOCKS)
        checkpoint.write(self.good)  # a file that cannot be written should fail now
        try:
            for first in progress(range(self.good.step, self.n_steps, block), label, verbose):
                if not self._advance(range(first, min(first + block, self.n_steps))):
                    self.trainer.restore(self.good.state)
                    return False
                checkpoint.write_if_due(self.good)
        finally:
            checkpoint.write(self.good)
        return True

    def matrix(self, bandwidth: float) -> np.ndarray:
        """The current lifting matrix, for the caller's features."""
        with torch.no_grad():
            return (
                self.trainer.objective.lift.matrix(bandwidth=bandwidth).cpu().numpy() @ self.axes.T
            )

    def _advance(self, steps: range) -> bool:
        total = torch.zeros(len(CURVES), device=self.trainer.data.device)
        for step in steps:
            total += self.trainer.step(step)
            if (step + 1) % _BLOCK == 0:
                self.trainer.objective.lift.retract()
        stage = self.trainer.schedule(steps[-1])
        curves = total.cpu().numpy() / len(steps)
        state, matrix = self.trainer.state() | {"axes": self.axes}, self.matrix(stage.bandwidth)
        if not all(np.isfinite(values).all() for values in (curves, matrix, *state.values())):
            return False
        news = dict(zip(CURVES, curves, strict=True))
        news |= {"step": steps.stop, "rank": min(stage.rank or math.inf, len(matrix))}
        if steps.stop * _SNAPSHOTS // self.n_steps > steps.start * _SNAPSHOTS // self.n_steps:
            news |= {"snapshot_steps": steps.stop, "snapshots": matrix.astype(np.float32)}
        past = self.good.history
        history = past | {name: np.concatenate([past[name], [new]]) for name, new in news.items()}
        self.good = Progress(steps.stop, state, history)
        return True
