"""Engines: where a trainer's loop is compiled and run."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from acme_explore.agents.steps import Inputs, States
from acme_explore.networks.optimizing import Metrics

_COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has it.

Carry = tuple[States, dict[str, Metrics]]  # The states, and the metrics' totals.


class Call(NamedTuple):
    """What a loop reads while it runs steps `start` to `stop`."""

    inputs: Inputs
    seed: np.uint32
    start: np.int32
    stop: np.int32


Loop = Callable[[Carry, Call], Carry]


class Engine(Protocol):
    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        """Returns the loop for arguments shaped like these. It may use up the carry it is given."""


class OneDevice:
    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        return compile_now(jax.jit(loop, donate_argnums=0), carry, call)


def compile_now(jitted: Any, *example: Any) -> Any:
    """Arguments of another shape are then an error, never a silent recompile."""
    return jitted.lower(*example).compile(_COMPILER_OPTIONS)
