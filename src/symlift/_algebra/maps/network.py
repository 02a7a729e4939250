"""A small network that stands in for the map from x to y, so that it has a gradient.

Its inputs are z and all products zᵢzⱼ, since the invariants of the familiar groups are linear or
quadratic. For vector labels it also learns a matrix that depends on z and multiplies it, the form
that equivariant maps take. It is not told any symmetry.

The gradient is written out because the core cannot use PyTorch, and scikit-learn's MLPRegressor has
no such matrix. In equal time that leaves 18 times the squared error on a force law, though a little
less on a scalar (``python benchmarks/algebra.py networks``).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

_WIDTH = 24
_PATIENCE = 50
_PROGRESS = 0.005  # nats per row
_NOISE_FLOOR = 3e-5  # a closer fit would take long and change no verdict


class Network:
    """``kind`` is ``"scalar"``, ``"class"`` (one-hot targets) or ``"vector"``."""

    def __init__(self, rank: int, n_outputs: int, kind: str, rng: np.random.Generator) -> None:
        self._kind, self._n_outputs = kind, n_outputs
        self._pairs = np.triu_indices(rank)
        n_inputs = rank + len(self._pairs[0])
        n_heads = n_outputs * (rank + 1 if kind == "vector" else 1)
        self._shapes = [(n_inputs + 1, _WIDTH), (_WIDTH + 1, _WIDTH), (2 * _WIDTH + 1, n_heads)]
        # Small first weights leave little of the random start in directions that y ignores.
        scales = (0.2, 1.0, 0.3 / np.sqrt(n_heads / n_outputs))
        self._weights = np.concatenate(
            [
                rng.normal(0, scale / np.sqrt(shape[0]), shape).ravel()
                for scale, shape in zip(scales, self._shapes, strict=True)
            ]
        )

    def fit(
        self, Z: np.ndarray, Y: np.ndarray, Z_check: np.ndarray, Y_check: np.ndarray, max_iter: int
    ) -> None:
        """L-BFGS, with a weight decay that follows the misfit, keeping what checks best."""
        inputs, check = self._inputs(Z, np.float32), self._inputs(Z_check, np.float32)
        Y = Y.astype(np.float32)
        best, mark, kept, waited = np.inf, np.inf, self._weights, 0

        def watch(weights: np.ndarray) -> None:
            nonlocal best, mark, kept, waited
            loss = self._misfit(self._forward(weights, check)[-1], Y_check)[0]
            waited = 0 if loss < mark - _PROGRESS else waited + 1
            mark = mark if waited else loss
            if loss < best:
                best, kept = loss, weights.copy()
            if waited > _PATIENCE:
                raise StopIteration

        options = {"maxiter": max_iter, "maxcor": 15, "ftol": 0, "gtol": 0}
        minimize(
            self._objective,
            self._weights,
            (inputs, Y),
            "L-BFGS-B",
            jac=True,
            callback=watch,
            options=options,
        )
        self._weights = kept

    def predict(self, Z: np.ndarray) -> np.ndarray:
        outputs = self._forward(self._weights, self._inputs(Z, np.float64))[-1]
        return softmax(outputs, axis=1) if self._kind == "class" else outputs

    def jacobian(self, Z: np.ndarray) -> np.ndarray:
        """``(n, n_outputs, rank)``, by central differences."""
        steps = 1e-4 * np.eye(Z.shape[1])
        return np.stack([self.predict(Z + h) - self.predict(Z - h) for h in steps], axis=2) / 2e-4

    def _inputs(self, Z: np.ndarray, dtype: type) -> np.ndarray:
        i, j = self._pairs
        products = (Z[:, i] * Z[:, j] - (i == j)) * np.where(i == j, 0.5**0.5, 1)
        return np.hstack([Z, products], dtype=dtype)

    def _layers(self, weights: np.ndarray) -> list[np.ndarray]:
        layers, start = [], 0
        for rows, columns in self._shapes:
            layers.append(weights[start : (start := start + rows * columns)].reshape(rows, columns))
        return layers

    def _forward(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Both hidden layers, their slopes, and the outputs."""
        first, second, head = self._layers(weights.astype(inputs.dtype))
        lower, lower_slope = _silu(inputs @ first[:-1] + first[-1])
        upper, upper_slope = _silu(lower @ second[:-1] + second[-1])
        outputs = lower @ head[:_WIDTH] + upper @ head[_WIDTH:-1] + head[-1]
        if self._kind == "vector":
            matrices = outputs.reshape(len(inputs), self._n_outputs, -1)
            outputs = np.einsum("noi,ni->no", matrices, self._gates(inputs))
        return lower, lower_slope, upper, upper_slope, outputs

    def _gates(self, inputs: np.ndarray) -> np.ndarray:
        rank = self._pairs[0][-1] + 1
        return np.hstack([inputs[:, :rank], np.ones((len(inputs), 1), inputs.dtype)])

    def _misfit(self, outputs: np.ndarray, Y: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood per row, with the noise level profiled out, and its slope."""
        if self._kind == "class":
            chances = softmax(outputs, axis=1)
            loss = -np.log((chances * Y).sum(1) + 1e-30).mean(dtype=float)
            return float(loss), (chances - Y) / len(Y)
        errors = outputs - Y
        variance = float((errors**2).mean(dtype=float)) + _NOISE_FLOOR
        return self._n_outputs * np.log(variance) / 2, errors / (variance * len(Y))

    def _objective(
        self, weights: np.ndarray, inputs: np.ndarray, Y: np.ndarray
    ) -> tuple[float, np.ndarray]:
        lower, lower_slope, upper, upper_slope, outputs = self._forward(weights, inputs)
        loss, at_head = self._misfit(outputs, Y)
        if self._kind == "vector":
            at_head = (at_head[:, :, None] * self._gates(inputs)[:, None]).reshape(len(Y), -1)
        _, second, head = self._layers(weights.astype(inputs.dtype))
        at_upper = at_head @ head[_WIDTH:-1].T * upper_slope
        at_lower = (at_head @ head[:_WIDTH].T + at_upper @ second[:-1].T) * lower_slope
        ones = np.ones(len(Y), inputs.dtype)  # a product sums short rows faster than sum(0)
        pieces = (
            *(inputs.T @ at_lower, ones @ at_lower),
            *(lower.T @ at_upper, ones @ at_upper),
            *(lower.T @ at_head, upper.T @ at_head, ones @ at_head),
        )
        decay = np.full(len(weights), 1 / len(Y))
        decay[: inputs.shape[1] * _WIDTH] *= inputs.shape[1]
        gradient = np.concatenate([piece.ravel() for piece in pieces]) + decay * weights
        return loss + decay @ weights**2 / 2, gradient


def _silu(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x·σ(x), in place of ``values``, and its slope. Most of a fit's time is spent here."""
    gate = np.tanh(0.5 * values)
    gate += 1
    gate *= 0.5
    values *= gate
    slope = 1 - gate
    slope *= values
    slope += gate
    return values, slope
