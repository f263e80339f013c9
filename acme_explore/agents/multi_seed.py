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

from acme_explore.agents.executors import Call, Carry, Loop, compile_now
from acme_explore.replay.buffer import BufferView

T = TypeVar("T")


@dataclasses.dataclass
class _Request:
    """A member's call, as far as it has got."""

    program: Callable[..., list[Carry]]
    carry: Carry
    call: Call
    error: Exception | None = None


class MultiSeedExecutor:
    """An engine for `size` members, which take turns in threads.

    A member runs until it calls its loop. Once all have, the steps that they share run as one
    vectorised program. No member's result depends on the others.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._turn = threading.Condition()
        self._working = 0
        self._requests: list[_Request] = []
        self._programs: dict[tuple[str, ...], Any] = {}

    def run(self, members: Sequence[Callable[[], T]]) -> list[T]:
        """Returns the members' results, once all have ended."""
        futures: list[Future[T]] = [Future() for _ in members]
        self._working = len(members)
        for pair in zip(members, futures, strict=True):
            threading.Thread(target=self._work, args=pair, daemon=True).start()
        for future in futures:
            future.exception()
        return [future.result() for future in futures]

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        models = tuple(carry[0])
        if models not in self._programs:
            examples = [carry] * self._size, [call] * self._size
            self._programs[models] = compile_now(jax.jit(_side_by_side(loop)), *examples)
        return functools.partial(self._call, self._programs[models])

    def _work(self, member: Callable[[], T], future: Future[T]) -> None:
        with self._turn:
            try:
                future.set_result(member())
            except BaseException as error:
                future.set_exception(error)
            self._working -= 1
            self._turn.notify_all()

    def _call(self, program: Any, carry: Carry, call: Call) -> Carry:
        request = _Request(program, carry, call)
        self._requests.append(request)
        while any(request is waiting for waiting in self._requests):
            if len(self._requests) < self._working:
                self._turn.wait()
            else:
                self._run_shared_steps()
                self._turn.notify_all()
        if request.error:
            raise request.error
        return request.carry

    def _run_shared_steps(self) -> None:
        """Those furthest behind go first. Copies fill the other places, and are thrown away."""
        first = min(self._requests, key=lambda request: int(request.call.start))
        place = first.program, first.call.start
        group = [r for r in self._requests if (r.program, r.call.start) == place]
        stop = np.int32(min(int(request.call.stop) for request in group))
        seats = group + [first] * (self._size - len(group))
        try:
            carries = first.program(
                [seat.carry for seat in seats], [seat.call._replace(stop=stop) for seat in seats]
            )
            for request, carry in zip(group, carries, strict=False):
                request.carry, request.call = carry, request.call._replace(start=stop)
        except Exception as error:
            for request in group:
                request.error = error
        self._requests = [r for r in self._requests if r.call.start < r.call.stop and not r.error]


def _side_by_side(loop: Loop) -> Callable[[list[Carry], list[Call]], list[Carry]]:
    def run(carries: list[Carry], calls: list[Call]) -> list[Carry]:
        def member(carry: Carry, place: jax.Array) -> Carry:
            def own(*values: Any) -> Any:
                if isinstance(values[0], BufferView):
                    return jax.tree.map(own_part, *values)
                return jnp.stack(values)[place]

            def own_part(*values: jax.Array) -> Any:
                return _OwnRing(list(values), place) if values[0].ndim else own(*values)

            parts = ((call.inputs, call.seed) for call in calls)
            inputs, seed = jax.tree.map(
                own, *parts, is_leaf=lambda part: isinstance(part, BufferView)
            )
            return loop(carry, calls[0]._replace(inputs=inputs, seed=seed))

        stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *carries)
        leaves, tree = jax.tree.flatten(jax.vmap(member)(stacked, jnp.arange(len(carries))))
        return [jax.tree.unflatten(tree, own) for own in zip(*leaves, strict=True)]

    return run


class _OwnRing:
    """Stands for a member's rows or frames. Stacking the rings would copy them on every call."""

    def __init__(self, buffers: list[jax.Array], place: jax.Array) -> None:
        self._buffers, self._place = buffers, place

    def __len__(self) -> int:
        return len(self._buffers[0])

    def __getitem__(self, slots: jax.Array) -> jax.Array:
        return _gather(
            self._buffers, slots + 0 * self._place
        )  # Shared slots get a member axis too.


@jax.custom_batching.custom_vmap
def _gather(buffers: list[jax.Array], slots: jax.Array) -> jax.Array:
    return buffers[0][slots]  # Only its shape is ever used.


@_gather.def_vmap
def _gather_each(size: int, batched: Any, buffers: list[jax.Array], slots: jax.Array) -> tuple:
    # Under a condition that differs among the members, each ring comes repeated for all of them.
    buffers = [
        buffer[0] if is_repeated else buffer
        for buffer, is_repeated in zip(buffers, batched[0], strict=True)
    ]
    return jnp.stack([buffer[own] for buffer, own in zip(buffers, slots, strict=True)]), True
