"""The neural solver's options. This module imports no PyTorch."""

import math
import os
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

from symlift._core.errors import InputError

# Table 2, with 100 batches to the epoch. The paper reports padding from 6 to 63 as equally good.
_PAPER: dict[str, Any] = {
    "batch_size": 5000,
    "learning_rate": 1e-4,
    "critic_learning_rate": 1e-3,
    "mixture_learning_rate": 1e-3,
    "decay": 0.1,
    "invariance": 1.0,
    "gaussian_invariance": 0.0,
    "padding": 6,
    "coarse_to_fine": False,
    "shared_marginals": False,
    "damped_critics": False,
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    **{
        name: _PAPER
        | {"max_iter": 100 * epochs, "resolution": weight, "infomax": weight, "patch": patch}
        for name, epochs, weight, patch in [
            ("paper-1d", 10_000, 0.25, 7),
            ("paper-mnist15", 20_000, 0.2, 1),
            ("paper-mnist27", 30_000, 0.1, 1),
        ]
    },
}

_LEAST_COUNT = {
    "rehearsals": 0,
    "max_iter": 1,
    "batch_size": 2,
    "padding": 0,
    "channels": 1,
    "patch": 1,
}
_POSITIVE = ("learning_rate", "critic_learning_rate", "mixture_learning_rate", "decay")
_CHOSEN_WEIGHTS = ("invariance", "gaussian_invariance", "infomax")
_NOT_NEGATIVE = (*_CHOSEN_WEIGHTS, "resolution", "checkpoint_seconds")
_CHOSEN_BY_SIZE = (*_CHOSEN_WEIGHTS, "rehearsals", "max_iter", "learning_rate", "padding", "patch")
_LEAST_REHEARSED = 16  # sites; on fewer, one run with the critics is cheap and often enough


@dataclass(frozen=True, kw_only=True)
class NeuralSettings:
    """How ``SymmetryLift(solver="neural")`` trains. ``None`` means "choose from the lattice".

    Below, d is the number of sites and N the longest axis.

    Attributes
    ----------
    start : "cold" or "warm"
        From random parameters, or from the default solver's answer.
    rehearsals : int or None
        The most short runs without critics that a cold start makes. Training then goes on from the
        best of them, as from a warm start. The default is 16 on a line and 4 on a grid. There are
        none on fewer than 16 sites, or if ``max_iter``, ``learning_rate`` or ``coarse_to_fine``
        sets a schedule of your own. Each has 900 + 12 × the sum of the axes steps at a rate of
        0.2/√d, and by default an ``infomax`` of 2, or 1 for a linear mixing.
    max_iter : int or None
        The number of steps. The schedules are stretched over it, so all of them are taken. The
        default is 600 + 60 × the sum of the axes, or 1000 for a warm start.
    batch_size : int
        Rows in a step, over all processes together.
    learning_rate : float or None
        Adam's initial rate for the lifting layer: 0.08/√d, or 0.002/√d for a warm start.
    critic_learning_rate, mixture_learning_rate : float
        Its initial rates for the divergence critics and for the Gaussian mixtures.
    decay : float
        The final learning rate over the initial one.
    invariance, resolution, infomax : float
        The weights of the three loss terms. Zero drops a term. By default ``invariance`` is 1, or
        (15 d/N²)³ for a cold start if that is less. ``infomax`` is 0.1 for a cold start on a line
        and otherwise 0.5, or N/60 if that is more.
    gaussian_invariance : float or None
        The weight of the invariance term's closed form for Gaussians: 0.03 for a cold start, and
        otherwise 0. The paper has none.
    padding : int or None
        Sites added to each axis of the space that the generators act on: N on a line, or else N/2.
    channels : int
        The width of each critic.
    patch : int or None
        The side of a coarse-graining patch. 1 turns the coarse critics off, and is the default
        for N under 36. Otherwise it is N // 9.
    coarse_to_fine : bool
        Start the eigenvalues on a Fourier grid, and widen the filter's band as the rank grows.
        If false, eigenvalues and filter start near zero, as in the paper.
    shared_marginals : bool
        One Gaussian mixture for all sites. If false, one for each site, as in the paper.
    damped_critics : bool
        Let the critics' last layer forget. If false, it is trained by plain Adam, as in the paper.
    checkpoint : path or None
        A file that training is saved to, and resumed from if it exists.
    checkpoint_seconds : float
        The time between writes of that file.

    Examples
    --------
    >>> from symlift import NeuralSettings, SymmetryLift
    >>> model = SymmetryLift(33, solver="neural", neural=NeuralSettings(rehearsals=40))
    >>> NeuralSettings.preset("paper-1d", max_iter=5000).batch_size
    5000
    """

    start: str = "cold"
    rehearsals: int | None = None
    max_iter: int | None = None
    batch_size: int = 128
    learning_rate: float | None = None
    critic_learning_rate: float = 0.001
    mixture_learning_rate: float = 0.03
    decay: float = 0.2
    invariance: float | None = None
    resolution: float = 0.25
    infomax: float | None = None
    gaussian_invariance: float | None = None
    padding: int | None = None
    channels: int = 8
    patch: int | None = None
    coarse_to_fine: bool = True
    shared_marginals: bool = True
    damped_critics: bool = True
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_seconds: float = 30.0

    def __post_init__(self) -> None:
        if self.start not in ("cold", "warm"):
            raise self._refusal("start", "'cold' or 'warm'")
        for name in (*_LEAST_COUNT, *_POSITIVE, *_NOT_NEGATIVE):
            if getattr(self, name) is not None or name not in _CHOSEN_BY_SIZE:
                object.__setattr__(self, name, self._number(name))
        if self.decay > 1:
            raise self._refusal("decay", "at most 1, being the final rate over the initial one")
        if self.invariance == self.resolution == self.infomax == 0:
            raise InputError("invariance, resolution and infomax are all 0. Keep one loss term.")
        for name in ("coarse_to_fine", "shared_marginals", "damped_critics"):
            if not isinstance(getattr(self, name), bool):
                raise self._refusal(name, "True or False")
        if self.checkpoint is not None:
            if not isinstance(self.checkpoint, str | os.PathLike) or self.checkpoint == "":
                raise self._refusal("checkpoint", "a file name or None")
            object.__setattr__(self, "checkpoint", os.fspath(self.checkpoint))

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """``"default"``, or the paper's Table 2: ``"paper-1d"``, ``"paper-mnist15"`` or
        ``"paper-mnist27"``. Keywords replace single fields.

        The paper's presets take one, two and three million steps of 5,000 rows, with ``resolution``
        and ``infomax`` at 0.25, 0.2 and 0.1. They turn the default recipe's departures off.
        """
        if name not in PRESETS:
            raise InputError(f"The neural presets are {', '.join(PRESETS)}; got {name!r}.")
        return cls(**PRESETS[name] | changes)

    def _number(self, name: str) -> float:
        """A numeric field as a built-in number, which JSON can hold."""
        value: Any = getattr(self, name)
        real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        if name in _LEAST_COUNT:
            if not (real and isinstance(value, Integral) and int(value) >= _LEAST_COUNT[name]):
                raise self._refusal(name, f"a whole number, at least {_LEAST_COUNT[name]}")
            return int(value)
        if not real or value < 0 or (value == 0 and name in _POSITIVE):
            raise self._refusal(name, "above 0" if name in _POSITIVE else "0 or more")
        return float(value)

    def _refusal(self, name: str, expected: str) -> InputError:
        return InputError(f"NeuralSettings.{name} must be {expected}; got {getattr(self, name)!r}.")


def for_lattice(settings: NeuralSettings, shape: tuple[int, ...]) -> NeuralSettings:
    """The same settings with each ``None`` replaced by the choice for this lattice."""
    scheduled = settings.max_iter or settings.learning_rate or not settings.coarse_to_fine
    rehearsals = settings.rehearsals
    if rehearsals is None:
        small = math.prod(shape) < _LEAST_REHEARSED
        rehearsals = 0 if scheduled or small else 16 if len(shape) == 1 else 4
    settings = replace(settings, rehearsals=0 if settings.start == "warm" else rehearsals)
    warm = settings.start == "warm" or rehearsals > 0
    longest = max(shape)
    choices: dict[str, Any] = {
        "max_iter": 1000 if warm else 600 + 60 * sum(shape),
        # The entries of an orthogonal matrix shrink as 1/√d, and Adam's steps should too.
        "learning_rate": (0.002 if warm else 0.08) / math.sqrt(math.prod(shape)),
        # The per-axis weights grow with the axis, until the critics' noise drowns a cold start.
        "invariance": 1.0 if warm else min(1.0, (15 * math.prod(shape) / longest**2) ** 3),
        "gaussian_invariance": 0.0 if warm or settings.invariance == 0 else 0.03,
        # The resolution term crowds a smooth lift into part of a long axis; infomax spreads it.
        # On a short line, a low weight lets the filter bring out the faint fast waves.
        "infomax": max(0.1 if len(shape) == 1 and not warm else 0.5, longest / 60),
        "padding": longest if len(shape) == 1 else (longest + 1) // 2,
        # Nine coarse sites, as the paper has at 63.
        "patch": longest // 9 if longest >= 36 else 1,
    }
    return _filled(settings, choices)


def for_rehearsal(settings: NeuralSettings, shape: tuple[int, ...], linear: bool) -> NeuralSettings:
    """The settings of one rehearsal. It has its own schedule, and keeps any weights given."""
    settings = replace(
        settings,
        rehearsals=0,
        max_iter=900 + 12 * sum(shape),
        learning_rate=0.2 / math.sqrt(math.prod(shape)),
    )
    choices = {
        # Infomax must spread the lift over the whole lattice before the sites lock into place. It
        # does so by the strongest waves, which a distortion bends.
        "infomax": 1.0 if linear else 2.0,
        "padding": max(shape) if len(shape) == 1 else (max(shape) + 1) // 4,
    }
    return for_lattice(_filled(settings, choices), shape)


def _filled(settings: NeuralSettings, choices: dict[str, Any]) -> NeuralSettings:
    return replace(settings, **{k: v for k, v in choices.items() if getattr(settings, k) is None})
