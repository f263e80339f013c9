"""Engines: where a trainer's loop is compiled and run.

One learner over several devices: each holds the states and replay, and takes part of a batch.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from acme_explore.agents.steps import Inputs, States
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Buffers

_COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has it.

Carry = tuple[States, dict[str, Metrics]]  # The states, and the metrics' totals.


class Call(NamedTuple):
    """What a loop reads while it runs steps `start` to `stop`."""

    inputs: Inputs
    seed: np.uint32
    start: np.int32
    stop: np.int32


Loop = Callable[[Carry, Call], Carry]


class Executor(Protocol):
    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        """Returns the loop for arguments shaped like these. It may use up the carry it is given."""


class SingleDeviceExecutor:
    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        return compile_now(jax.jit(loop, donate_argnums=0), carry, call)


def compile_now(jitted: Any, *example: Any) -> Any:
    """Arguments of another shape are then an error, never a silent recompile."""
    return jitted.lower(*example).compile(_COMPILER_OPTIONS)


class DataParallelExecutor:
    """An engine over the first `count` devices of every JAX process.

    Rings should lie on `here`, or each call copies them.
    """

    def __init__(self, count: int) -> None:
        processes = range(jax.process_count())
        devices = [device for index in processes for device in jax.local_devices(index)[:count]]
        self.here = _on_each(jax.local_devices()[:count])
        self._everywhere = _on_each(devices)

    def shard(self, batch: Batch) -> Batch:
        """Divides [minibatches, B] rows among the devices. XLA then adds up their gradients."""
        if isinstance(batch, Buffers) or batch.reward.ndim < 2:
            return batch
        by_row = NamedSharding(self._everywhere.mesh, PartitionSpec(None, "rows"))
        return jax.lax.with_sharding_constraint(batch, by_row)

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        jitted = jax.jit(loop, donate_argnums=0, out_shardings=self._everywhere)
        compiled = compile_now(jitted, *jax.tree.map(self._share, (carry, call)))
        return lambda carry, call: compiled(*jax.tree.map(self._share, (carry, call)))

    def _share(self, value: Any) -> jax.Array:
        """Every process has the same value, so their copies make a global array as they lie."""
        if getattr(value, "sharding", None) == self._everywhere:
            return value
        copies = [shard.data for shard in jax.device_put(value, self.here).addressable_shards]
        return jax.make_array_from_single_device_arrays(np.shape(value), self._everywhere, copies)


def _on_each(devices: Sequence[Any]) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), ("rows",)), PartitionSpec())
