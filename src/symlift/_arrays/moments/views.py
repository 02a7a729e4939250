"""Views of a recording: filters along time, after which channels are compared.

No one view suits every array. Slow waves reach far and hide the layout of a cortical grid, while
the fastest part of a MEG record is all sensor noise. So several are measured, and later weighed.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class View:
    """``order`` differences between means of ``span`` consecutive rows.

    With ``directions``, every row is brought to unit length, so that no burst outweighs the rest.
    With ``magnitudes``, signs are dropped first.
    """

    name: str
    span: int = 1
    order: int = 0
    directions: bool = True
    magnitudes: bool = False

    @property
    def rows_needed(self) -> int:
        return (self.order + 1) * self.span + 4

    def filter(self, values: np.ndarray) -> np.ndarray:
        """May overwrite ``values``. A missing value is skipped within a mean."""
        if self.magnitudes:
            np.abs(values, out=values)
        stride = max(1, self.span // 4) if len(values) > 16 * self.span else 1
        if self.span > 1:
            present = ~np.isnan(values)
            if present.all():
                values = _running_sums(values, self.span, stride)
            else:
                sums = _running_sums(np.where(present, values, 0), self.span, stride)
                values = sums / _running_sums(present.astype(sums.dtype), self.span, stride)
        lag = self.span // stride
        for _ in range(self.order):
            values = values[lag:] - values[:-lag]
        return values


def _running_sums(values: np.ndarray, span: int, stride: int) -> np.ndarray:
    count = max((len(values) - span) // stride + 1, 0)
    return sum((values[k::stride][:count] for k in range(1, span)), values[::stride][:count])


PLAIN = View("plain", directions=False)
MAGNITUDES = View("magnitudes", directions=False, magnitudes=True)
LEVELS = View("levels")
FINEST = View("second differences", order=2)
SHARPEST = View("fourth differences", order=4)
FAST = View("changes over 2 rows", span=2, order=1)
SLOW = View("changes over 16 rows", span=16, order=1)
