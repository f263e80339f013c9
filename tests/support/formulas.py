"""Networks, gradients and Adam in plain NumPy, from which tests work out a whole update."""

import jax
import numpy as np


def float64(tree):
    return jax.tree.map(lambda array: np.array(array, float), tree)


def member(tree, *index):
    return jax.tree.map(lambda array: array[index], tree)


def mlp(params, *inputs):
    """One hidden layer, with LayerNorm if `params` has it. Weights are [inputs, outputs]."""
    x = np.concatenate(inputs, axis=-1) @ params["layer_0"]["w"] + params["layer_0"]["b"]
    if norm := params.get("norm_0"):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        x = x * norm["scale"] + norm["offset"]
    return np.maximum(x, 0) @ params["layer_1"]["w"] + params["layer_1"]["b"]


def squashed_sample(params, observation, noise):
    """Returns a policy's actions for this noise, and their log-probabilities."""
    mean, log_std = np.split(mlp(params, observation), 2, axis=-1)
    log_std = log_std.clip(-20, 2)
    action = np.tanh(mean + np.exp(log_std) * noise)
    log_density = -(noise**2) / 2 - log_std - np.log(2 * np.pi) / 2
    return action, (log_density - np.log(1 - action**2)).sum(axis=-1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Adam:
    """Minimises losses of a tree of parameters, with gradients from central differences."""

    def __init__(self, params, learning_rate):
        self.params, self._learning_rate = float64(params), learning_rate
        leaves, self._tree = jax.tree.flatten(self.params)
        self._shapes = [leaf.shape for leaf in leaves]
        self._x, self._steps, self._mean, self._square = _flat(leaves), 0, 0, 0

    def step(self, loss):
        def at(x):
            return loss(self._unflat(x))

        shifts = 1e-6 * np.eye(len(self._x))
        gradient = np.array([at(self._x + shift) - at(self._x - shift) for shift in shifts]) / 2e-6
        self._steps += 1
        self._mean = 0.9 * self._mean + 0.1 * gradient
        self._square = 0.999 * self._square + 0.001 * gradient**2
        mean, square = self._mean / (1 - 0.9**self._steps), self._square / (1 - 0.999**self._steps)
        self._x = self._x - self._learning_rate * mean / (np.sqrt(square) + 1e-8)
        self.params = self._unflat(self._x)

    def assert_matches(self, state):
        """Compares the moments too, since Adam's first steps show only the gradient's sign."""
        assert_close(state.params, self.params)
        assert_close(state.optimizer_state[0].mu, self._mean)

    def _unflat(self, x):
        parts = np.split(x, np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])[:-1])
        return self._tree.unflatten(map(np.reshape, parts, self._shapes))


def assert_close(actual, expected):
    np.testing.assert_allclose(_flat(actual), _flat(expected), rtol=1e-4, atol=1e-5)


def _flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])
