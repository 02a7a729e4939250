"""Short cold runs without the critics, of which the best becomes the start of training.

A cold run ends in a poor minimum more often than not: two stretches of the lattice are joined at
the wrong ends, or one site is doubled and another left out. No small step mends these, but each
shows in the loss. Without the critics a run is cheap enough to repeat.

A run from random parameters takes the strongest waves for the slowest. That is wrong for a
band-pass signal, so on a line each rehearsal also makes a run from a coarse line of sharp sites.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.fft import dct, idct
from scipy.linalg import block_diag
from scipy.sparse.csgraph import laplacian
from torch import Tensor

from symlift._core.linalg import polar
from symlift._lifting.neural.checkpoint import Checkpoint, Progress
from symlift._lifting.neural.entropy import MarginalEntropy, gaussian_invariance
from symlift._lifting.neural.layer import orthonormal_columns
from symlift._lifting.neural.run import Run
from symlift._lifting.neural.trainer import Trainer

_SEAMLESS = 0.15  # Gaussian invariance loss, between the noise of training and that of a seam
_STARTS, _STEPS = 16, 400  # of a coarse line; about half of the starts end on the sites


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
    """The lifting matrix with the least loss in at most ``count`` rehearsals.

    They end once the best matrix has no seam, or has been found twice.
    ``new_trainer`` takes a rehearsal's number. The best matrix so far is saved after each one.
    """
    first = {"rehearsals_left": count, "loss": math.inf, "matrix": np.eye(len(axes)), "axes": axes}
    state = saved.state if saved else {name: np.asarray(value) for name, value in first.items()}
    checkpoint.write(Progress(0, state, {}))  # a file that cannot be written should fail now
    while state["rehearsals_left"]:
        left, done = int(state["rehearsals_left"]) - 1, False
        for run in _runs(new_trainer, count - left, axes):
            if run.finish(Checkpoint(None, {}, math.inf, writes=False), verbose, "Rehearsing"):
                matrix, (loss, seam) = run.matrix(math.inf), _final_losses(run.trainer)
                again = _agree(matrix, state["matrix"]) and state["loss"] < math.inf
                done |= bool(again)
                if loss < state["loss"]:
                    state = state | {"loss": np.asarray(loss), "matrix": matrix}
                    done = bool(again or seam < _SEAMLESS)
        state = state | {"rehearsals_left": np.asarray(0 if done else left)}
        checkpoint.write(Progress(0, state, {}))
    return state["matrix"]


def _runs(new_trainer: Callable[[int], Trainer], number: int, axes: np.ndarray) -> Iterator[Run]:
    """One run from random parameters and, on a line, one that goes on from a coarse line."""
    trainer = new_trainer(number)
    yield Run(trainer, axes, None)
    settings, d = trainer.objective.settings, len(axes)
    size = d // (4 if number % 2 else 3)  # the band of the signal is not known
    is_line = len(trainer.objective.lift.shape) == 1
    if is_line and size >= 4 and settings.resolution and settings.gaussian_invariance:
        trainer = new_trainer(number)
        rng = torch.Generator().manual_seed(trainer.seed)
        coarse = coarse_line(trainer.data[:, :size], trainer.objective.variances[:size], rng)
        # Interpolate the coarse sites. The weaker axes wait on the waves that are still shut out.
        waves = block_diag(dct(coarse, axis=0, norm="ortho"), np.eye(d - size))
        start = torch.tensor(idct(waves, axis=0, norm="ortho"))
        trainer.objective.lift.start_from(trainer.team.from_first(start))
        trainer.schedule.start_at(bandwidth=size - 2)
        yield Run(trainer, axes, None)


def coarse_line(data: Tensor, variances: Tensor, rng: torch.Generator) -> np.ndarray:
    """The rotation of these principal components onto a line with as many sites.

    Many starts are trained as one batch, on the part of the loss that needs no order: sharp sites
    of equal variance. Each is then put in order, and the invariance loss chooses among them.
    """
    size, scale = len(variances), variances.mean().sqrt()
    variances, marginal = variances / scale**2, MarginalEntropy().to(data.device)
    frames = torch.linalg.qr(torch.randn(_STARTS, size, size, generator=rng)).Q
    frames = frames.to(data.device).contiguous().requires_grad_()
    adam = torch.optim.Adam([frames, *marginal.parameters()], lr=0.04)
    decay = torch.optim.lr_scheduler.ExponentialLR(adam, 0.1 ** (1 / _STEPS))
    for rows in torch.randint(len(data), (_STEPS, 128), generator=rng).to(data.device):
        rotations = orthonormal_columns(frames).mT
        unequal = (rotations.square() @ variances).log().square().mean()
        adam.zero_grad()
        (marginal(data[rows] / scale @ rotations.flatten(0, 1).T) + 2 * unequal).backward()
        adam.step()
        decay.step()
        with torch.no_grad():
            frames.copy_(orthonormal_columns(frames))
    sample, spectrum = data[:: 1 + len(data) // 10_000].cpu().numpy(), variances.cpu().numpy()
    lines = [_in_order(frame.T, sample, spectrum) for frame in frames.detach().cpu().numpy()]
    losses = [gaussian_invariance(torch.tensor(r * spectrum @ r.T), (size,)) for r in lines]
    return lines[int(np.argmin(losses))]


def _in_order(rotation: np.ndarray, sample: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Neighbours have correlated magnitudes, and take the signs that make them alike."""
    together = np.nan_to_num(np.corrcoef(np.abs(rotation @ sample.T)))
    links = np.maximum(together - np.median(together), 0) ** 4
    rotation = rotation[np.argsort(np.linalg.eigh(laplacian(links))[1][:, 1])]
    alike = np.sum(rotation[1:] * variances * rotation[:-1], axis=1) >= 0
    return rotation * np.cumprod(np.r_[1, np.where(alike, 1, -1)])[:, None]


@torch.no_grad()
def _final_losses(trainer: Trainer) -> list[float]:
    """The loss on rows that are the same for all runs, and its Gaussian invariance term.

    A stretch that has slipped by one site raises the loss by less than a batch's noise.
    """
    objective, data = trainer.objective, trainer.data
    matrix, end = objective.lift.matrix(), trainer.schedule(trainer.schedule.n_steps)
    loss = objective(data[:: 1 + data.numel() // 2**21], matrix, end)[1][0]
    seam = gaussian_invariance(matrix * objective.variances @ matrix.T, objective.lift.shape)
    return trainer.team.from_first(torch.stack([loss, seam])).tolist()


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two lifts are one, up to sign and direction. Flaws fall in different places."""
    first, second = polar(first), polar(second)
    return max(abs(np.vdot(first, each)) for each in (second, second[::-1])) > 0.98 * len(first)
