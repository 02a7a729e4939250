"""Calling a PyTorch module, and finding the submodule at which it loses a symmetry.

Nobody declares what a hidden activation is made of. But whether it holds scalars, vectors, tensors
or values for each particle, in whatever layout, a rotation, reflection or relabelling acts on it by
one orthogonal matrix. Such a matrix exists if and only if the inner products between the samples'
activations stay the same, so those are what is compared.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pickle import PickleError
from typing import Any

import numpy as np
import torch

from symlift._audit.comparison import Batch, inner_products


@dataclass
class Call:
    """One call of a submodule: summaries of its inputs and outputs, and the calls inside it."""

    name: str
    module: Any
    inputs: list[np.ndarray]
    outputs: list[np.ndarray] = field(default_factory=list)
    inner: list["Call"] = field(default_factory=list)


class TorchModule:
    """A module that is called in evaluation mode.

    It is a copy if one can be made. A module with compiled functions, as in e3nn, cannot be copied,
    so it is called as it is and put back into its own mode after each call.
    """

    def __init__(self, module: torch.nn.Module) -> None:
        # A weight that is computed from others, as by weight_norm, cannot be copied as it is.
        derived = {
            id(value): value.detach().clone()
            for part in module.modules()
            for value in (*vars(part).values(), *part.buffers(recurse=False))
            if isinstance(value, torch.Tensor) and not value.is_leaf
        }
        try:
            with torch.inference_mode(False):
                self._module = deepcopy(module, derived)
        except (TypeError, RuntimeError, PickleError):
            self._module = module
        floats = [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        self._like = floats[0] if floats else torch.zeros(0, dtype=torch.float64)
        self.epsilon = max(torch.finfo(t.dtype).eps for t in [self._like, *floats])

    def __call__(self, rows: np.ndarray, differentiable: bool) -> Any:
        """A module that finds forces by differentiation may need a ``differentiable`` input."""
        modes = {part: part.training for part in self._module.modules()}
        try:
            with torch.inference_mode(False), torch.enable_grad():
                values = torch.tensor(np.array(rows, float)).to(self._like)
                values = values.requires_grad_().clone() if differentiable else values
                return self._module.eval()(values)
        finally:
            for part, mode in modes.items():
                part.training = mode

    def first_break(
        self, runs: Iterable[Callable[[], Any]], batch: Batch, tolerance: float
    ) -> tuple[str, torch.nn.Module] | None:
        """The submodule at fault, from two ``runs``: on some rows, and on the same rows changed."""
        before, after = (self._trace(run, batch) for run in runs)
        culprit = _first_break(before, after, tolerance) if before and after else None
        return (culprit.name, culprit.module) if culprit else None

    def _trace(self, run: Callable[[], Any], batch: Batch) -> Call | None:
        """The tree of calls that ``run`` makes, or None for a module that allows no hooks."""
        stack, hooks = [Call("", None, [])], []
        names = {part: name for name, part in self._module.named_modules()}

        def summaries(values: Any) -> list[np.ndarray]:
            return [
                inner_products(t.detach().cpu().double().numpy(), batch) for t in _tensors(values)
            ]

        def enter(part: torch.nn.Module, args: Any, kwargs: Any) -> None:
            call = Call(names[part], part, summaries((args, kwargs)))
            stack[-1].inner.append(call)
            stack.append(call)

        def leave(part: torch.nn.Module, args: Any, output: Any) -> None:
            stack.pop().outputs = summaries(output)

        for part in names:
            if not isinstance(part, torch.jit.ScriptModule):
                hooks.append(part.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.append(part.register_forward_hook(leave))
        try:
            run()
        finally:
            for hook in hooks:
                hook.remove()
        return next(iter(stack[0].inner), None)


def _first_break(before: Call, after: Call, tolerance: float) -> Call | None:
    """The first call inside ``before`` that takes covariant inputs and gives outputs that are not.

    Damage that a later call repairs, or that never leaves its block, is passed over.
    """
    if [call.name for call in before.inner] != [call.name for call in after.inner]:
        return None
    culprit = None
    for old, new in zip(before.inner, after.inner, strict=True):
        sound_in = _agree(old.inputs, new.inputs, tolerance)
        sound_out = _agree(old.outputs, new.outputs, tolerance)
        if sound_in and not sound_out and culprit is None:
            culprit = _first_break(old, new, tolerance) or old
        elif sound_out and old.outputs and not sound_in:
            culprit = None
    return culprit


def _agree(before: list[np.ndarray], after: list[np.ndarray], tolerance: float) -> bool:
    return len(before) == len(after) and all(
        old.shape == new.shape and np.linalg.norm(old - new) <= tolerance * np.linalg.norm(old)
        for old, new in zip(before, after, strict=True)
    )


def _tensors(values: Any) -> Iterator[torch.Tensor]:
    if isinstance(values, Mapping | list | tuple):
        for value in values.values() if isinstance(values, Mapping) else values:
            yield from _tensors(value)
    elif isinstance(values, torch.Tensor) and values.layout == torch.strided:
        yield from [values] if values.is_floating_point() and values.ndim and values.numel() else []
