"""A small ReLU network and its training, in NumPy: importing torch takes longer than this does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, offsets
from ripplerec.saved import saved

TILE = 1500  # pairs, whose layers then fit the processor's cache

# A batch: its features, and what gives the loss and its gradient from the outputs.
Batch = tuple[Array, Callable[[Array], tuple[float, Array]]]


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-np.minimum(np.maximum(logits, -60), 60)))


@saved("blend.ranker")
@dataclass(frozen=True, eq=False)
class MLPRanker:
    """Features are rows and pairs are columns, so that every step runs along long rows."""

    weights: tuple[Array, ...]  # outputs × inputs for each layer; the last has one output
    biases: tuple[Array, ...]  # outputs × 1

    @staticmethod
    def random(sizes: Sequence[int], rng: np.random.Generator) -> "MLPRanker":
        shapes = [(outputs, inputs) for inputs, outputs in pairwise([*sizes, 1])]
        return MLPRanker(
            tuple(rng.standard_normal(shape, np.float32) / shape[1] ** 0.5 for shape in shapes),
            tuple(np.zeros((outputs, 1), np.float32) for outputs, _ in shapes),
        )

    @blas_threads(1)  # More threads would round differently.
    def __call__(self, features: Array) -> Array:
        return self.layers(features)[-1][0]

    @blas_threads(1)
    def slopes(self, features: Array) -> Array:
        """How fast each pair's output grows with each of its features."""
        layers = self.layers(features)
        return self.weights[0].T @ self._backward(layers, np.ones_like(layers[-1]))[0]

    def gradients(self, batch: Batch) -> tuple[float, list[Array]]:
        """The loss, and its gradient for each of the weights and then the biases."""
        features, loss_of = batch
        layers = self.layers(features)
        loss, gradient = loss_of(layers[-1][0])
        errors = self._backward(layers, gradient[None])
        ones = np.ones((len(gradient), 1), np.float32)
        of_weights = [error @ layer.T for error, layer in zip(errors, layers[:-1], strict=True)]
        return loss, of_weights + [error @ ones for error in errors]

    def after(self, mixing: Array, shift: Array) -> "MLPRanker":
        """The network that gives for x what this one gives for `mixing @ x + shift`."""
        first, bias = self.weights[0], self.biases[0] + self.weights[0] @ shift[:, None]
        return MLPRanker((first @ mixing, *self.weights[1:]), (bias, *self.biases[1:]))

    def around(self, usual: Array, chance: float) -> "MLPRanker":
        """Shifted so that the `usual` features give this probability."""
        shift = np.float32(np.log(chance / (1 - chance))) - self(usual[:, None])
        return MLPRanker(self.weights, (*self.biases[:-1], self.biases[-1] + shift))

    def layers(self, features: Array) -> list[Array]:
        layers = [features]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            if len(layers) > 1:
                layers[-1].clip(0, np.inf, out=layers[-1])  # It is quicker than `maximum`.
            layers.append(weights @ layers[-1])
            layers[-1] += biases
        return layers

    def _backward(self, layers: list[Array], error: Array) -> list[Array]:
        errors = [error]
        for weights, layer in zip(self.weights[:0:-1], layers[-2:0:-1], strict=True):
            error = weights.T * error if len(weights) == 1 else weights.T @ error
            error *= layer > 0
            errors.insert(0, error)
        return errors


@blas_threads(1)
def mean_logits(networks: Sequence[MLPRanker], features: Array) -> Array:
    logits = np.zeros(features.shape[1], np.float32)
    for start in range(0, len(logits), TILE):
        for network in networks:
            logits[start : start + TILE] += network.layers(features[:, start : start + TILE])[-1][0]
    return logits / len(networks)


class Adam:
    """Changes arrays in place. The rate warms up, then falls in a line to zero."""

    def __init__(self, parts: Sequence[Array], steps: int, rate: float) -> None:
        self.parts, self.steps, self.rate, self.done = parts, steps, rate, 0
        # One flat array takes fewer calls, for each of which threads would wait on each other.
        self.bounds = offsets(np.array([part.size for part in parts])).tolist()
        self.mean, self.square = np.zeros((2, self.bounds[-1]), np.float32)

    @property
    def schedule(self) -> float:
        """The latest step's share of the full rate."""
        return min(self.done / 20, 1) * (1 - self.done / (self.steps + 1))

    def step(
        self, gradients: Sequence[Array], decayed: Sequence[Array] = (), decay: float = 0
    ) -> None:
        """`decayed` are the parts that shrink towards zero, as in AdamW."""
        self.done += 1
        rate = self.rate * self.schedule
        unbiased = (1 - 0.99**self.done) ** 0.5 / (1 - 0.9**self.done)
        for part in decayed:
            part *= 1 - rate * decay
        gradient = np.concatenate(gradients, axis=None)
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient * gradient - self.square)
        change = rate * unbiased * self.mean / (np.sqrt(self.square) + 1e-8)
        for part, (start, stop) in zip(self.parts, pairwise(self.bounds), strict=True):
            part -= change[start:stop].reshape(part.shape)
