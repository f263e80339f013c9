"""Runs many steps in one compiled call, with the models' states kept on the device.

A `Trainer` makes the loop, and its executor compiles it and runs it on one device or on several.
"""

import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from acme_explore.agents.core.compilation import compile_now, remove_damaged_programs
from acme_explore.agents.core.spec import LoadsPretrained, Model
from acme_explore.agents.core.steps import States, Step, key_for
from acme_explore.errors import NonFiniteError
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import TIMES, Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Buffers, Inputs

_BATCH_AXIS = "batch"
_CALL_SECONDS = 0.5  # Short enough that a node answers a stop request promptly.
_MEANWHILE_SECONDS = 0.03
# `init` runs only once, and compiles four times as fast without optimisation.
_INIT_COMPILER_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 0}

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


class Trainer:
    """Holds models' states and advances them.

    A step's random numbers depend only on the seed and the step's number, so the result is the
    same however the steps are divided among calls, checkpoints included.
    """

    states: States

    def __init__(
        self,
        models: Sequence[Model],
        step: Step,
        inputs: Inputs,
        seed: int,
        precision: str | None = None,
        executor: Executor | None = None,
    ) -> None:
        remove_damaged_programs(jax.config.values["jax_compilation_cache_dir"])
        self._models = {model.name: model for model in models}
        self._seed = np.uint32(seed)  # An argument, so that all seeds share the compiled code.
        self._steps = 0
        self.steps_per_second: float | None = None  # In the latest call of `advance`.
        self._waiter = futures.ThreadPoolExecutor(1)
        step = jax.jit(step)  # So that it is traced once, for its metrics and for the loop.

        def init(seed: jax.Array) -> States:
            key = key_for(jax.random.key(seed), "init")
            return {model.name: model.init(key_for(key, model.name)) for model in models}

        def loop(carry: Carry, call: Call) -> Carry:
            inputs, seed, start, stop = call
            run_key = key_for(jax.random.key(seed), "steps")

            def one_step(index: jax.Array, carry: Carry) -> Carry:
                states, totals = carry
                states, metrics = step(states, inputs, index, jax.random.fold_in(run_key, index))
                return states, jax.tree.map(jnp.add, totals, metrics)

            # A traced bound lets one compiled loop serve any number of steps.
            return jax.lax.fori_loop(start, stop, one_step, carry)

        self.restore(jax.jit(init).lower(self._seed).compile(_INIT_COMPILER_OPTIONS)(self._seed))
        call = Call(inputs, self._seed, np.int32(0), np.int32(0))
        with jax.default_matmul_precision(precision):
            key = jax.eval_shape(jax.random.key, self._seed)
            _, metrics = jax.eval_shape(step, self.states, inputs, call.start, key)
            self._zero_totals: dict[str, Metrics] = jax.tree.map(lambda _: np.float32(0), metrics)
            self._totals = self._zero_totals
            example = (self.states, self._totals), call
            self._run = (executor or SingleDeviceExecutor()).compile(loop, *example)

    def advance(
        self, inputs: Inputs, start: int, stop: int, meanwhile: Callable[[], object] | None = None
    ) -> int:
        """Runs steps from `start` towards `stop` for about half a second at most.

        Returns the step reached. Raises `NonFiniteError` if a metric has become NaN or infinite.
        """
        stop = min(stop, start + max(1, int((self.steps_per_second or 0) * _CALL_SECONDS)))
        began = time.monotonic()
        self.run(inputs, start, stop, meanwhile)
        self.steps_per_second = (stop - start) / (time.monotonic() - began)
        for totals in self._totals.values():
            for metric, total in totals.items():
                if not np.isfinite(total):
                    raise NonFiniteError(
                        f"{metric} became NaN or infinite in steps {start} to {stop}. Check the "
                        "scale of rewards and observations, or lower the learning rate."
                    )
        return stop

    def run(
        self, inputs: Inputs, start: int, stop: int, meanwhile: Callable[[], object] | None = None
    ) -> None:
        """Runs all the steps from `start` up to `stop` in one compiled call.

        `meanwhile` is called repeatedly while the device works, so that transfers overlap the call.
        """
        call = Call(inputs, self._seed, np.int32(start), np.int32(stop))
        self.states, totals = self._run((self.states, self._totals), call)
        if meanwhile and not jax.tree.leaves(totals)[0].is_ready():
            done = self._waiter.submit(jax.block_until_ready, totals)
            while futures.wait([done], _MEANWHILE_SECONDS).not_done:
                meanwhile()
        self._totals, self._steps = jax.tree.map(np.array, totals), self._steps + stop - start

    def take_metrics(self) -> dict[str, float]:
        """Returns each metric's mean over the updates since the last call."""
        totals, self._totals = self._totals, self._zero_totals
        steps, self._steps = self._steps, 0
        return {
            metric: float(total / times)
            for own in totals.values()
            for metric, total in own.items()
            if not metric.endswith(TIMES) and (times := own.get(metric + TIMES, steps))
        }

    def weights(self, name: str) -> Params:
        return _finite_copy(self._models[name].weights(self.states[name]), name)

    def load_pretrained(self, name: str, weights: Params) -> None:
        model = self._models[name]
        assert isinstance(model, LoadsPretrained)
        self.restore({**self.states, name: model.load_pretrained(self.states[name], weights)})

    def save(self) -> States:
        return {name: _finite_copy(state, name) for name, state in self.states.items()}

    def restore(self, states: States) -> None:
        # Separate copies, since a buffer that appears twice cannot be donated.
        self.states = jax.tree.map(lambda leaf: jax.device_put(np.array(leaf)), states)


def _finite_copy(tree: Params, name: str) -> Params:
    """Returns a copy on the host. Raises `NonFiniteError` if a value is NaN or infinite.

    Checking the metrics is not enough, since weights diverge one step before any loss shows it.
    """
    copy = jax.tree.map(np.array, tree)
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(copy)):
        raise NonFiniteError(
            f"The weights of {name} became NaN or infinite. Lower the learning rate."
        )
    return copy
