"""Bringing invariants and basis objects to order one."""

import torch
from torch import Tensor, nn

NEGLIGIBLE = 1e-6
"""Smaller than this, beside inputs of order one, is the rounding of single-precision data."""


def rms(objects: Tensor) -> Tensor:
    """The root mean square Euclidean norm of each object in ``(n, n_objects, ...)``."""
    return objects[..., None].square().flatten(2).sum(2).mean(0).sqrt()


def gains(objects: Tensor) -> Tensor:
    """One over the size of each object; zero if negligible or a multiple of an earlier one."""
    size = rms(objects)
    factors = torch.where(size > NEGLIGIBLE, 1 / size, 0)
    # Multiples stay multiples under a random projection, and nothing else becomes one.
    rows = objects.movedim(1, 0).flatten(1) * factors[:, None]
    probe = torch.randn(rows.shape[1], 16, generator=torch.Generator().manual_seed(0))
    sketch = nn.functional.normalize(rows.double() @ probe.to(rows.device, torch.float64))
    repeated = ((sketch @ sketch.T).abs().tril(-1) > 1 - 1e-12).any(1)
    return factors * ~repeated
