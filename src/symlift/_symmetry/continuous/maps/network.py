"""A small network that stands in for the map from x to y, so that it has a gradient.

Its inputs are z and all products zᵢzⱼ, since the invariants of the familiar groups are linear or
quadratic. For vector labels it also learns a matrix that depends on z and multiplies it, the form
that equivariant maps take. It is not told any symmetry.

The core cannot use PyTorch, and scikit-learn's MLPRegressor has no such matrix, which leaves it 18
times the squared error on a force law. So Autograd gives the gradient.
"""

from collections.abc import Sequence

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.extend import defvjp, primitive
from autograd.scipy.special import logsumexp
from scipy.optimize import minimize
from scipy.special import softmax

_WIDTH = 24  # units in a layer; the maps of interest have few invariants
_PATIENCE = 50  # steps without progress on the check rows
_PROGRESS = 0.005  # nats per row
NOISE_FLOOR = 3e-5  # a closer fit would take long and change no verdict


class Network:
    """``kind`` is ``"scalar"``, ``"class"`` (one-hot targets) or ``"vector"``."""

    def __init__(self, rank: int, n_outputs: int, kind: str, rng: np.random.Generator) -> None:
        self._kind, self._n_outputs = kind, n_outputs
        self._pairs = np.triu_indices(rank)
        n_inputs = rank + len(self._pairs[0])
        n_heads = n_outputs * (rank + 1 if kind == "vector" else 1)
        shapes = [(n_inputs + 1, _WIDTH), (_WIDTH + 1, _WIDTH), (2 * _WIDTH + 1, n_heads)]
        # Small first weights leave little of the random start in directions that y ignores.
        scales = (0.2, 1.0, 0.3 / np.sqrt(n_heads / n_outputs))
        first, second, head = (
            rng.normal(0, scale / np.sqrt(shape[0]), shape)
            for scale, shape in zip(scales, shapes, strict=True)
        )
        layers = [first, second[:-1], second[-1], head[:_WIDTH], head[_WIDTH:-1], head[-1]]
        self._weights = np.concatenate([layer.ravel() for layer in layers])
        self._shapes = [layer.shape for layer in layers]
        self._cuts = np.cumsum([layer.size for layer in layers])[:-1]

    def fit(
        self, Z: np.ndarray, Y: np.ndarray, Z_check: np.ndarray, Y_check: np.ndarray, max_iter: int
    ) -> None:
        """L-BFGS, with a weight decay that follows the misfit, keeping what checks best."""
        inputs, check = self._inputs(Z, np.float32), self._inputs(Z_check, np.float32)
        Y = Y.astype(np.float32)
        best, mark, kept, waited = np.inf, np.inf, self._weights, 0

        decay = np.full(len(self._weights), 1 / len(Y))
        decay[: (inputs.shape[1] - 1) * _WIDTH] *= inputs.shape[1] - 1
        misfit = value_and_grad(
            lambda *layers: self._misfit(self._forward(layers, inputs), Y), tuple(range(6))
        )

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            loss, slopes = misfit(*self._layers(weights, np.float32))
            slope = np.concatenate([each.ravel() for each in slopes])
            return float(loss) + decay @ weights**2 / 2, slope + decay * weights

        def watch(weights: np.ndarray) -> None:
            nonlocal best, mark, kept, waited
            loss = self._misfit(self._forward(self._layers(weights, np.float32), check), Y_check)
            waited = 0 if loss < mark - _PROGRESS else waited + 1
            mark = mark if waited else loss
            if loss < best:
                best, kept = loss, weights.copy()
            if waited > _PATIENCE:
                raise StopIteration

        options = {"maxiter": max_iter, "maxcor": 15, "ftol": 0, "gtol": 0}
        minimize(
            objective,
            self._weights,
            method="L-BFGS-B",
            jac=True,
            callback=watch,
            options=options,
        )
        self._weights = kept

    def predict(self, Z: np.ndarray) -> np.ndarray:
        outputs = self._forward(
            self._layers(self._weights, np.float64), self._inputs(Z, np.float64)
        )
        return softmax(outputs, axis=1) if self._kind == "class" else outputs

    def jacobian(self, Z: np.ndarray) -> np.ndarray:
        """``(n, n_outputs, rank)``, by central differences."""
        steps = 1e-4 * np.eye(Z.shape[1])
        return np.stack([self.predict(Z + h) - self.predict(Z - h) for h in steps], axis=2) / 2e-4

    def _inputs(self, Z: np.ndarray, dtype: type) -> np.ndarray:
        i, j = self._pairs
        products = (Z[:, i] * Z[:, j] - (i == j)) * np.where(i == j, 0.5**0.5, 1)
        return np.hstack([Z, products, np.ones((len(Z), 1))], dtype=dtype)

    def _layers(self, weights: np.ndarray, dtype: type) -> list[np.ndarray]:
        pieces: list[np.ndarray] = np.split(weights.astype(dtype), self._cuts)
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def _forward(self, layers: Sequence[np.ndarray], inputs: np.ndarray) -> np.ndarray:
        first, second, bias, lower_head, upper_head, offset = layers
        lower = _silu(anp.dot(inputs, first))
        upper = _silu(anp.dot(lower, second) + bias)
        outputs = anp.dot(lower, lower_head) + anp.dot(upper, upper_head) + offset
        if self._kind != "vector":
            return outputs
        gates = np.c_[inputs[:, : self._pairs[0][-1] + 1], inputs[:, -1]]
        return anp.einsum("noi,ni->no", outputs.reshape(len(inputs), self._n_outputs, -1), gates)

    def _misfit(self, outputs: np.ndarray, Y: np.ndarray) -> float:
        """The negative log-likelihood per row, with the noise level profiled out."""
        if self._kind == "class":
            return anp.mean(logsumexp(outputs, axis=1) - anp.sum(outputs * Y, axis=1))
        return (
            self._n_outputs * anp.log(anp.sum(anp.square(outputs - Y)) / Y.size + NOISE_FLOOR) / 2
        )


@primitive
def _silu(values: np.ndarray) -> np.ndarray:
    """x·σ(x). Most of a fit's time is spent here, so Autograd is given its slope in one piece."""
    return values * _sigmoid(values)


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 * np.tanh(0.5 * values) + 0.5  # in single precision, far quicker than expit


defvjp(_silu, lambda out, values: lambda slope: slope * (out + _sigmoid(values) * (1 - out)))
