"""Executors, which compile a trainer's loop and run it on one device or on several."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from acme_explore.agents.core.compilation import compile_now
from acme_explore.agents.core.steps import Inputs, States
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Buffers

_BATCH_AXIS = "batch"

Carry = tuple[States, dict[str, Metrics]]  # The states, and the metrics' totals.


class Call(NamedTuple):
    """The arguments of one call of a loop, which runs the steps from `start` up to `stop`."""

    inputs: Inputs
    seed: np.uint32
    start: np.int32
    stop: np.int32


Loop = Callable[[Carry, Call], Carry]


class Executor(Protocol):
    """Decides how a trainer's loop is compiled, and where it runs."""

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        """Returns the loop compiled for arguments of these shapes. It may donate its carry."""


class SingleDeviceExecutor:
    """Runs the loop on JAX's default device."""

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        return compile_now(jax.jit(loop, donate_argnums=0), carry, call)


class DataParallelExecutor:
    """Runs one learner on the first `count` devices of every JAX process.

    Each device holds a copy of the states and of replay, and takes a shard of each batch. Replay
    buffers should be placed on the sharding `here`, or each call copies them.
    """

    def __init__(self, count: int) -> None:
        processes = range(jax.process_count())
        devices = [device for index in processes for device in jax.local_devices(index)[:count]]
        self.here = _replicated_on(jax.local_devices()[:count])
        self._everywhere = _replicated_on(devices)

    def shard(self, batch: Batch) -> Batch:
        """Shards a [minibatches, B] batch along B. XLA then sums the devices' gradients."""
        if isinstance(batch, Buffers) or batch.reward.ndim < 2:
            return batch
        sharding = NamedSharding(self._everywhere.mesh, PartitionSpec(None, _BATCH_AXIS))
        return jax.lax.with_sharding_constraint(batch, sharding)

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        jitted = jax.jit(loop, donate_argnums=0, out_shardings=self._everywhere)
        example = jax.tree.map(self._as_global, (carry, call))
        compiled = compile_now(jitted, *example, on_one_device=False)
        return lambda carry, call: compiled(*jax.tree.map(self._as_global, (carry, call)))

    def _as_global(self, value: Any) -> jax.Array:
        """Returns a replicated global array of the local copies, since all processes' are equal."""
        if getattr(value, "sharding", None) == self._everywhere:
            return value
        copies = [shard.data for shard in jax.device_put(value, self.here).addressable_shards]
        return jax.make_array_from_single_device_arrays(np.shape(value), self._everywhere, copies)


def _replicated_on(devices: Sequence[Any]) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), (_BATCH_AXIS,)), PartitionSpec())
