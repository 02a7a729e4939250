"""An expression on fixed rows, with its derivatives by reverse-mode differentiation.

See Griewank and Walther, "Evaluating Derivatives". Many sets of parameters are evaluated at once.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symlift._core.expression import FUNCTIONS, Expression, apply


class Tape:
    """The steps that depend on a parameter. All others are worked out once.

    Attributes
    ----------
    start : ndarray
        The values of the parameters in the tree.
    linear, nonlinear : list of int
        The positions of parameters in which the expression is jointly linear, and of the others.
    prefactors : list of int
        Those that multiply a fitted exponential or power. Their logarithm is what the rows fix.
    """

    def __init__(self, tree: Expression, columns: Mapping[str, Any], n_rows: int) -> None:
        self.n_rows, self._columns = n_rows, columns
        self._values: list[Any] = []
        self._uses: list[int] = []  # for each value, a bit for each parameter that it depends on
        self._steps: list[tuple[int, str, list[int]]] = []
        self._slots: dict[str | int, int] = {}  # where each parameter is among the values
        self._output = self._record(tree)
        self._parameters = list(self._slots.values())
        self.start = np.array([self._values[i] for i in self._parameters], float)
        self._linear_bits = 0
        for j in range(len(self.start)):
            self._linear_bits |= self._is_linear(self._linear_bits | 1 << j) << j
        self.linear = [j for j in range(len(self.start)) if self._linear_bits >> j & 1]
        self.nonlinear = [j for j in range(len(self.start)) if j not in self.linear]
        steep = {
            i for i, head, args in self._steps if head in ("exp", "^") and self._uses[args[-1]]
        }
        beside = {
            k for _, head, args in self._steps if head == "*" and steep & {*args} for k in args
        }
        self.prefactors = [j for j, i in enumerate(self._parameters) if i in beside]

    def _record(self, node: Expression) -> int:
        if node.head == "fitted":
            key = node.name or len(self._slots)
            if key not in self._slots:
                self._slots[key] = self._append(node.value, 1 << len(self._slots))
            return self._slots[key]
        if not node.args:
            known = node.head == "exact"
            return self._append(np.float64(node.value) if known else self._columns[node.name], 0)
        args = [self._record(arg) for arg in node.args]
        fixed, free = [i for i in args if not self._uses[i]], [i for i in args if self._uses[i]]
        if not free or (len(fixed) > 1 and node.head != "^"):
            folded = self._append(apply(node.head, [self._values[i] for i in fixed]), 0)
            if not free:
                return folded
            args = [folded, *free]
        uses = 0
        for i in free:
            uses |= self._uses[i]
        self._steps.append((len(self._values), node.head, args))
        return self._append(None, uses)

    def _append(self, value: Any, uses: int) -> int:
        self._values.append(value)
        self._uses.append(uses)
        return len(self._values) - 1

    def _is_linear(self, bits: int) -> bool:
        for _, head, args in self._steps:
            if head != "+" and sum(bool(self._uses[i] & bits) for i in args) > (head == "*"):
                return False
        return True

    def forward(self, numbers: np.ndarray, *, only_linear: bool = False) -> np.ndarray:
        """The values, ``(sets, rows)``, for parameters of shape ``(sets, parameters)``.

        With ``only_linear``, the other parameters must be those of the last call.
        """
        values, bits = self._values, self._linear_bits if only_linear else -1
        for j, i in enumerate(self._parameters):
            values[i] = numbers[:, j, None]
        for i, head, args in self._steps:
            if self._uses[i] & bits:
                values[i] = apply(head, [values[k] for k in args])
        self._n_sets = len(numbers)
        return values[self._output] + np.zeros((len(numbers), self.n_rows))

    def backward(self, wanted: Sequence[int]) -> np.ndarray:
        """The derivatives by some parameters at the last ``forward``: ``(sets, wanted, rows)``."""
        values, bits = self._values, sum(1 << j for j in wanted)
        adjoints: dict[int, Any] = {self._output: 1.0}
        for i, head, args in reversed(self._steps):
            if i not in adjoints:
                continue
            for position, k in enumerate(args):
                if self._uses[k] & bits:
                    share = adjoints[i]
                    if head != "+":
                        share = share * _partial(
                            head, [values[a] for a in args], values[i], position
                        )
                    adjoints[k] = adjoints[k] + share if k in adjoints else share
        result = np.empty((self._n_sets, len(wanted), self.n_rows))
        for row, j in enumerate(wanted):
            result[:, row] = adjoints[self._parameters[j]]
        # Such as 0·log 0 for a power at zero, or 0·∞ far out in a tail. Their limit is zero.
        result[np.isnan(result)] = 0
        return result


def _partial(head: str, args: list[Any], value: Any, position: int) -> Any:
    if head == "*":
        return apply("*", args[:position] + args[position + 1 :])
    if head == "^":
        return value * np.log(args[0]) if position else args[1] * args[0] ** (args[1] - 1)
    return FUNCTIONS[head][1](args[0], value)
