"""Trains several seeds in one compiled program, while each keeps its own run."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.compilation import compile_now
from acme_explore.agents.core.trainer import Call, Carry, Loop
from acme_explore.replay.buffer import BufferView

T = TypeVar("T")


@dataclasses.dataclass
class _Request:
    """One seed's call of its loop. `carry` and `call.start` advance as the steps are run."""

    program: Callable[..., list[Carry]]
    carry: Carry
    call: Call
    error: Exception | None = None


class MultiSeedExecutor:
    """An executor for the runs of `size` seeds, each in its own thread. One thread runs at a time.

    A seed's thread runs until it calls its loop. Once all have, the steps that they share run as
    one vectorised program. No seed's result depends on the others.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        # Not reentrant, since a seed's nodes run in another thread than the one with its turn.
        self._condition = threading.Condition(threading.Lock())
        self._running = 0
        self._requests: list[_Request] = []
        self._programs: dict[tuple[str, ...], Any] = {}

    def run(self, seed_runs: Sequence[Callable[[], T]]) -> list[T]:
        """Calls each function in a thread, and returns their results once all have ended."""
        futures: list[Future[T]] = [Future() for _ in seed_runs]
        self._running = len(seed_runs)
        for pair in zip(seed_runs, futures, strict=True):
            threading.Thread(target=self._run_seed, args=pair, daemon=True).start()
        for future in futures:
            future.exception()
        return [future.result() for future in futures]

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        models = tuple(carry[0])
        if models not in self._programs:
            examples = [carry] * self._size, [call] * self._size
            self._programs[models] = compile_now(jax.jit(_vectorized(loop)), *examples)
        return functools.partial(self._call, self._programs[models])

    def _run_seed(self, seed_run: Callable[[], T], future: Future[T]) -> None:
        with self._condition:
            try:
                future.set_result(seed_run())
            except BaseException as error:
                future.set_exception(error)
            self._running -= 1
            self._condition.notify_all()

    def _call(self, program: Any, carry: Carry, call: Call) -> Carry:
        request = _Request(program, carry, call)
        self._requests.append(request)
        while any(request is waiting for waiting in self._requests):
            if len(self._requests) < self._running:
                self._condition.wait()
            else:
                self._run_shared_steps()
                self._condition.notify_all()
        if request.error:
            raise request.error
        return request.carry

    def _run_shared_steps(self) -> None:
        """Advances the seeds that are at the lowest step.

        Pads the group to the compiled size with copies, and discards their results.
        """
        first = min(self._requests, key=lambda request: int(request.call.start))
        position = first.program, first.call.start
        group = [r for r in self._requests if (r.program, r.call.start) == position]
        stop = np.int32(min(int(request.call.stop) for request in group))
        padded = group + [first] * (self._size - len(group))
        try:
            carries = first.program(
                [r.carry for r in padded], [r.call._replace(stop=stop) for r in padded]
            )
            for request, carry in zip(group, carries, strict=False):
                request.carry, request.call = carry, request.call._replace(start=stop)
        except Exception as error:
            for request in group:
                request.error = error
        self._requests = [r for r in self._requests if r.call.start < r.call.stop and not r.error]


def _vectorized(loop: Loop) -> Callable[[list[Carry], list[Call]], list[Carry]]:
    """Returns `loop` vectorised over seeds, as a function of a list of carries and of calls."""

    def run(carries: list[Carry], calls: list[Call]) -> list[Carry]:
        def run_seed(carry: Carry, index: jax.Array) -> Carry:
            def select(*values: Any) -> Any:
                if isinstance(values[0], BufferView):
                    return jax.tree.map(select_buffer, *values)
                return jnp.stack(values)[index]

            def select_buffer(*values: jax.Array) -> Any:
                return _SeedBuffer(list(values), index) if values[0].ndim else select(*values)

            per_seed = ((call.inputs, call.seed) for call in calls)
            inputs, seed = jax.tree.map(
                select, *per_seed, is_leaf=lambda node: isinstance(node, BufferView)
            )
            return loop(carry, calls[0]._replace(inputs=inputs, seed=seed))

        stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *carries)
        leaves, tree = jax.tree.flatten(jax.vmap(run_seed)(stacked, jnp.arange(len(carries))))
        return [jax.tree.unflatten(tree, own) for own in zip(*leaves, strict=True)]

    return run


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _SeedBuffer:
    """Stands for one seed's array of transitions or frames under `vmap`.

    Stacking the seeds' replay buffers would copy them on every call.
    """

    buffers: list[jax.Array]
    index: jax.Array

    def __len__(self) -> int:
        return len(self.buffers[0])

    def __getitem__(self, slots: jax.Array) -> jax.Array:
        slots = slots + 0 * self.index  # Slots that all seeds share get a seed axis too.
        return _gather(self.buffers, slots)


@jax.custom_batching.custom_vmap
def _gather(buffers: list[jax.Array], slots: jax.Array) -> jax.Array:
    return buffers[0][slots]  # Only its shape is ever used.


@_gather.def_vmap
def _gather_each(size: int, batched: Any, buffers: list[jax.Array], slots: jax.Array) -> tuple:
    # Under a condition that differs among the seeds, each buffer comes repeated for all of them.
    buffers = [
        buffer[0] if is_repeated else buffer
        for buffer, is_repeated in zip(buffers, batched[0], strict=True)
    ]
    return jnp.stack([buffer[own] for buffer, own in zip(buffers, slots, strict=True)]), True
