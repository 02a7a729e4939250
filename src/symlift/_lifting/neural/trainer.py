"""The two optimisers, one step of them, and their state as plain arrays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from symlift._core.archive import Arrays
from symlift._lifting.neural.objective import Objective
from symlift._lifting.neural.parallel import Team
from symlift._lifting.neural.schedule import Schedule

_ADAM_EPSILON = 1e-7  # Table 3

# A critic that remembers old differences, or that wanders with its batches, shakes a fast-moving
# lift apart. So its readout learns slowly, with little momentum, and forgets in about 30 steps.
_DAMPED_RATE = 0.3
_DAMPED_ADAM = {"betas": (0.5, 0.999), "weight_decay": 100.0}


class Trainer:
    """Trains an objective on the rows of ``data``, which lie on the team's device.

    A step's random draws depend on the seed and the step's number alone, so the parameters and
    Adam's moments are all that an exact resumption needs.
    """

    def __init__(self, objective: Objective, data: Tensor, team: Team, seed: int) -> None:
        settings, lift = objective.settings, objective.lift
        n_rows, n_sites = data.shape
        self.schedule = Schedule(settings, n_rows, n_sites, lift.wavenumbers.cpu().numpy())
        self.objective, self.data, self.team, self.seed = objective, data, team, seed
        self.batch_size = -(-settings.batch_size // team.size)
        self.rng = torch.Generator(team.device)
        self.optimisers = {
            name: torch.optim.AdamW(groups, eps=_ADAM_EPSILON, weight_decay=0, fused=True)
            for name, groups in [
                ("lifting", _lifting_groups(objective)),
                ("auxiliary", _auxiliary_groups(objective)),
            ]
        }

    def step(self, number: int) -> Tensor:
        """Update both networks from one batch, and return the loss terms, still on the device."""
        stage = self.schedule(number)
        seeds = np.random.SeedSequence([self.seed, number]).generate_state(1 + self.team.size)
        # The filter's noise is the same in every process; the batch and the pooling are not.
        self.rng.manual_seed(int(seeds[0]))
        matrix = self.objective.lift.matrix(
            noise=stage.noise, bandwidth=stage.bandwidth, rng=self.rng
        )
        self.rng.manual_seed(int(seeds[1 + self.team.rank]))
        rows = torch.randint(
            len(self.data), (self.batch_size,), generator=self.rng, device=self.data.device
        )
        surrogate, curves = self.objective(self.data[rows], matrix, stage, self.rng)
        self.objective.zero_grad()
        surrogate.backward()
        gradients = [p.grad for p in self.objective.parameters() if p.grad is not None]
        self.team.average([curves, *gradients])
        for optimiser in self.optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = group["initial_rate"] * getattr(stage, group["follows"])
            optimiser.step()
        return curves

    def state(self) -> Arrays:
        """A copy of everything that training changes."""
        tensors = {f"model/{name}": value for name, value in self.objective.state_dict().items()}
        for name, optimiser in self.optimisers.items():
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
        return {name: value.cpu().numpy().copy() for name, value in tensors.items()}

    def restore(self, state: Arrays) -> None:
        """The inverse of ``state``."""
        self.objective.load_state_dict(_under("model", state))
        for name, optimiser in self.optimisers.items():
            moments: dict[int, dict[str, Tensor]] = {}
            for path, value in _under(name, state).items():
                index, key = path.split("/")
                moments.setdefault(int(index), {})[key] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})


def _lifting_groups(objective: Objective) -> list[dict[str, Any]]:
    settings, lift = objective.settings, objective.lift
    assert settings.learning_rate is not None
    rate = filter_rate = phase_rate = settings.learning_rate
    if settings.coarse_to_fine or settings.start == "warm":
        # On the Fourier grid the frame can reach any lift, so the other two only fine-tune.
        filter_rate, phase_rate = rate / 10, rate / (100 * max(lift.shape))
    return [
        _group([lift.frame], rate, "lifting_rate"),
        _group([lift.filter], filter_rate, "lifting_rate"),
        _group([lift.phases], phase_rate, "lifting_rate"),
        _group([] if lift.linear is None else [lift.linear], rate, "linear_rate"),
    ]


def _auxiliary_groups(objective: Objective) -> list[dict[str, Any]]:
    settings, rate = objective.settings, objective.settings.critic_learning_rate
    critics = dict(objective.invariance.named_parameters())
    readouts = [critics.pop(name) for name in list(critics) if name.endswith("readout")]
    share, options = (_DAMPED_RATE, _DAMPED_ADAM) if settings.damped_critics else (1, {})
    mixtures = list(objective.marginal.parameters())
    return [
        _group(readouts, share * rate, "auxiliary_rate") | options,
        _group(list(critics.values()), rate, "auxiliary_rate"),
        _group(mixtures, settings.mixture_learning_rate, "auxiliary_rate"),
    ]


def _group(parameters: list[Any], rate: float, follows: str) -> dict[str, Any]:
    """A parameter group whose learning rate is ``rate`` times the named field of the stage."""
    return {"params": parameters, "initial_rate": rate, "follows": follows}


def _under(folder: str, state: Arrays) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{folder}/"): torch.tensor(value)
        for name, value in state.items()
        if name.startswith(f"{folder}/")
    }
