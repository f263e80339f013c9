"""Loans: weights that a new run takes from earlier ones."""

from typing import NamedTuple

import jax
import numpy as np

from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params


class Loan(NamedTuple):
    """The policy of `run`, which the key `setting` names. By default its newest."""

    setting: str
    run: str
    is_best: bool = False


def fitting(own: Params, lent: Params, refusal: str) -> Params:
    """Returns the lent arrays that stand where the `own` do, if all have their shapes."""

    def find(path: tuple, expected: jax.Array) -> np.ndarray:
        found = lent
        for part in path:
            found = found.get(part.key) if isinstance(found, dict) else None
        if not isinstance(found, np.ndarray) or found.shape != expected.shape:
            raise InputError(refusal)
        return found

    return jax.tree_util.tree_map_with_path(find, own)
