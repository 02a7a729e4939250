"""The neural solver from rows to a lifting matrix: preparation, the loop, and the outcome."""

import math
import zlib
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from symlift._core.archive import Arrays, State
from symlift._core.errors import InputError
from symlift._lifting.neural.checkpoint import Checkpoint, Progress
from symlift._lifting.neural.layer import lattice_shape
from symlift._lifting.neural.objective import Objective
from symlift._lifting.neural.parallel import Team, join
from symlift._lifting.neural.rehearsal import is_unfinished, rehearse
from symlift._lifting.neural.run import Run
from symlift._lifting.neural.settings import NeuralSettings, for_lattice, for_rehearsal
from symlift._lifting.neural.trainer import Trainer

MAX_FEATURES = 1024  # each step takes matrix functions, at cubic cost
_MAX_ENTRIES = 2**28  # in the frame, or in one layer of the critics
_ROWS_AT_ONCE = 8192  # bounds the memory of a pass over all rows
_MAX_CONDITION = 100.0  # so that directions which hold only noise are not blown up
_SOUND_CONDITION = 10.0  # beyond this, the lift is close to losing a direction
_SOUND_INVARIANCE = 0.01  # the divergence that critics still see in a right lift


@dataclass(frozen=True)
class Trained:
    """The outcome of training.

    Attributes
    ----------
    components : ndarray of shape (n_sites, n_features)
        The lifting matrix: orthogonal, or with a mean squared singular value of 1 if linear.
    history : dict of ndarray
        ``loss``, ``invariance``, ``resolution``, ``infomax`` and ``rank`` at each ``step``, and
        ``snapshots`` of the lifting matrix at each of ``snapshot_steps``.
    converged : bool
        Whether training ended on a well conditioned lift that its critics find invariant.
    message : str
        Why, and what to try if it did not.
    """

    components: np.ndarray
    history: Arrays
    converged: bool
    message: str


def train(
    X: np.ndarray,
    shape: tuple[int, ...],
    *,
    settings: NeuralSettings,
    start: np.ndarray | None,
    periodic: tuple[bool, ...] | None,
    linear: bool,
    device: str,
    seed: int,
    verbose: bool,
) -> Trained:
    """Learn the lift of the rows ``X`` to a lattice, from the matrix ``start`` or from nothing."""
    if periodic is not None:
        periodic = tuple(closed for closed, size in zip(periodic, shape, strict=True) if size > 1)
    shape = lattice_shape([size for size in shape if size > 1])
    given = replace(settings, start="cold" if start is None else "warm")
    settings = for_lattice(given, shape)
    _check_size(X.shape[1], shape, settings)
    team = join(device)
    identity = _identity(X, shape, settings, linear, int(seed), team)
    checkpoint = Checkpoint(
        settings.checkpoint, identity, settings.checkpoint_seconds, writes=team.rank == 0
    )
    saved = checkpoint.read()
    if not team.agrees(zlib.crc32(repr((identity, saved and saved.step)).encode())):
        raise InputError(
            "The processes were given different jobs. Pass each the same data, the same settings "
            "and the same fixed random_state, and keep the checkpoint where all can read it."
        )

    mean, axes, variances = _principal_axes(X)
    # Eigenvectors' signs may differ between machines, so one process, or the saved run, decides.
    axes = team.from_first(torch.tensor(saved.state["axes"] if saved else axes)).numpy()
    projection = axes / math.sqrt(variances.mean())
    data = torch.empty(X.shape, dtype=torch.float32, device=team.device)
    for rows in _row_blocks(len(X)):
        data[rows] = torch.from_numpy((X[rows] - mean) @ projection)

    scaled, verbose = torch.tensor(variances / variances.mean()), verbose and team.rank == 0

    def new_trainer(options: NeuralSettings, seed: int, critics: bool) -> Trainer:
        rng = torch.Generator().manual_seed(seed)
        objective = Objective(shape, scaled, options, periodic, linear, rng, critics=critics)
        if start is not None:
            objective.lift.start_from(torch.tensor(start @ axes))
        objective.to(team.device, torch.float32)
        for value in objective.state_dict().values():
            value.copy_(team.from_first(value))
        return Trainer(objective, data, team, seed)

    with torch.enable_grad():
        if settings.rehearsals and is_unfinished(saved):
            short = for_rehearsal(given, shape, linear)
            start = rehearse(
                lambda number: new_trainer(short, int(seed) + number, critics=False),
                settings.rehearsals,
                axes,
                saved,
                checkpoint,
                verbose,
            )
            saved = None
        main = replace(settings, start="warm") if settings.rehearsals else settings
        run = Run(new_trainer(main, int(seed), critics=True), axes, saved)
        finished = run.finish(checkpoint, verbose)
    components, condition = _well_conditioned(run.matrix(math.inf), linear)
    components = team.from_first(torch.tensor(components)).numpy()
    outcome = _judge(run.good, finished, condition, settings, shape)
    return Trained(components, run.good.history, *outcome)


def _check_size(n_features: int, shape: tuple[int, ...], settings: NeuralSettings) -> None:
    if n_features != math.prod(shape):
        raise InputError(
            f"The neural solver needs one feature for each site, but the shape {shape} has "
            f"{math.prod(shape)} sites and the data have {n_features} features."
        )
    if n_features > MAX_FEATURES:
        raise InputError(
            f"The neural solver takes up to {MAX_FEATURES} features; got {n_features}. "
            "Use the default solver."
        )
    padded = math.prod(size + (settings.padding or 0) for size in shape)
    activations = settings.batch_size * settings.channels
    if n_features * max(padded, activations, settings.channels**2) > _MAX_ENTRIES:
        raise InputError(
            f"A step would hold arrays of over {_MAX_ENTRIES:,} numbers. Lower batch_size "
            f"({settings.batch_size}), channels ({settings.channels}) or padding "
            f"({settings.padding})."
        )


def _row_blocks(n_rows: int) -> list[slice]:
    return [slice(first, first + _ROWS_AT_ONCE) for first in range(0, n_rows, _ROWS_AT_ONCE)]


def _identity(
    X: np.ndarray,
    shape: tuple[int, ...],
    settings: NeuralSettings,
    linear: bool,
    seed: int,
    team: Team,
) -> State:
    """What two processes, or a run and its resumption, must have in common."""
    checksum = 0
    for rows in _row_blocks(len(X)):
        checksum = zlib.crc32(X[rows].tobytes(), checksum)
    options = {k: v for k, v in asdict(settings).items() if not k.startswith("checkpoint")}
    return options | {
        "data": [*X.shape, checksum],
        "shape": list(shape),
        "mixing": "linear" if linear else "orthogonal",
        "random_state": seed,
        "number of processes": team.size,
    }


def _principal_axes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, and the covariance's eigenvectors and eigenvalues, largest first."""
    mean = X.mean(axis=0, dtype=np.float64)
    centred = (X[rows] - mean for rows in _row_blocks(len(X)))
    covariance = sum((block.T @ block for block in centred), np.zeros((len(mean), len(mean))))
    if not 0 < np.trace(covariance) < math.inf:
        raise InputError("The neural solver needs finite data in which some feature varies.")
    variances, axes = np.linalg.eigh(covariance / len(X))
    return mean, axes[:, ::-1].copy(), variances[::-1].clip(0)


def _well_conditioned(matrix: np.ndarray, linear: bool) -> tuple[np.ndarray, float]:
    """The nearest matrix of the kind asked for, and the condition number of the one given.

    The resolution term sharpens the signal with a symmetric filter, which the nearest orthogonal
    matrix is free of.
    """
    left, gains, right = np.linalg.svd(matrix)
    condition = gains[0] / gains[-1] if gains[-1] else math.inf
    if linear and gains[0]:
        gains = gains.clip(gains[0] / _MAX_CONDITION)
        left *= gains / np.sqrt(np.mean(gains**2))
    return left @ right, condition


def _judge(
    good: Progress,
    finished: bool,
    condition: float,
    settings: NeuralSettings,
    shape: tuple[int, ...],
) -> tuple[bool, str]:
    if not finished:
        return False, (
            f"The loss was no longer finite after step {good.step}, so training stopped and kept "
            "that step's state. Lower learning_rate and critic_learning_rate."
        )
    name = "rehearsals" if settings.rehearsals else "max_iter"
    advice = f"Raise {name} above {getattr(settings, name)}"
    if settings.start == "cold":
        advice += ", try another random_state, or use start='warm'"
    if condition > _SOUND_CONDITION:
        return False, (
            f"The lift ended with a condition number of {condition:.3g}, so it loses part of the "
            f"signal. {advice}."
        )
    curve = good.history["invariance"]
    # A lift that keeps outrunning its critics swings the estimate both ways around zero.
    invariance = math.sqrt(np.mean(curve[-max(len(curve) // 10, 1) :] ** 2))
    # The loss weighs an axis by its length, and so its noise too.
    limit = _SOUND_INVARIANCE * max(1, max(shape) ** 2 / math.prod(shape) / 15)
    if invariance > limit:
        return False, (
            f"The critics still tell the lifted signal from its shift (invariance loss "
            f"{invariance:.3g}, above {limit:.2g}). {advice}."
        )
    return True, f"Trained for {good.step} steps, to an invariance loss of {invariance:.2g}."
