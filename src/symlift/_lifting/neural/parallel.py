"""Devices, and data-parallel training across the processes that ``torchrun`` starts."""

import atexit
import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from symlift._core.errors import InputError


@dataclass(frozen=True)
class Team:
    """This process's place among those that train one model. Alone, it is rank 0 of 1."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes, in one message."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(flat)
            parts = flat.split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))

    def from_first(self, tensor: Tensor) -> Tensor:
        """The first process's value of ``tensor``."""
        if self.size == 1:
            return tensor
        shared = tensor.to(self.device, copy=True).contiguous()
        distributed.broadcast(shared, 0)
        return shared.to(tensor.device)

    def agrees(self, value: int) -> bool:
        """Whether every process holds the same value. All of them get the same answer."""
        extremes = torch.tensor([value, -value], device=self.device)
        if self.size > 1:
            distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
        return bool(extremes.sum() == 0)


def join(device: str) -> Team:
    """Check the device, and join the process group if there is one or ``torchrun`` asks for one."""
    place = _device(device)
    if not distributed.is_available():
        return Team(place)
    if distributed.is_torchelastic_launched() and not distributed.is_initialized():
        if place.type == "cuda":
            distributed.init_process_group("cpu:gloo,cuda:nccl", device_id=place)
        else:
            distributed.init_process_group("gloo")
        # A group cannot safely be made twice, so it stays for later fits.
        atexit.register(_leave)
    if not distributed.is_initialized():
        return Team(place)
    return Team(place, distributed.get_rank(), distributed.get_world_size())


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _device(name: str) -> torch.device:
    refusal = InputError(f"device must be 'cpu', 'cuda' or like 'cuda:1'; got {name!r}.")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise refusal from error
    if device.type == "cpu":
        return device
    if device.type != "cuda":
        raise refusal
    index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
    if index >= torch.cuda.device_count():
        raise InputError(
            f"device={name!r} needs CUDA device {index}, but this PyTorch sees "
            f"{torch.cuda.device_count()}. Use device='cpu', or a CUDA build of PyTorch on a GPU."
        )
    return torch.device("cuda", index)
