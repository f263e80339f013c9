"""Networks and replay contents for the tests of skills and chaining."""

import functools

import jax
import numpy as np
from helpers import CHAIN
from workbench import Workbench

array = functools.partial(np.array, dtype=np.float32)


def constant(params, outputs):
    """Returns parameters with which an MLP gives `outputs` for every input."""
    params = jax.tree.map(np.zeros_like, params)
    params[max(params)]["b"] += array(outputs)
    return params


def chaining(episodes, **overrides):
    """Returns a workbench that has acted in `episodes` single subtasks, then in as many tasks."""
    bench = Workbench(CHAIN, **{"hidden_dims": [4]} | overrides).act(episodes)
    bench.weights["policy"]["chain"]["is_on"] = True
    return bench.act(episodes)
