"""A learner over several hosts. The first decides everything, and the others repeat its calls."""

import time
from collections.abc import Mapping
from typing import Any

import jax

from acme_explore.agents.engine import Call, Carry, Engine, Loop
from acme_explore.agents.sharding import ManyDevices
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.replay.layouts import AnyRing
from acme_explore.runtime.bundle import Bundle, shaped_like
from acme_explore.runtime.devices import check_count
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.interface import replica_table
from acme_explore.runtime.transport.link import Link

_POLL_SECONDS = 0.002  # Every device waits for the slowest host to hear of a call.


def open_devices(plan: Plan, rank: int) -> ManyDevices | None:
    """Joins the other learner hosts, if any. This comes before any other use of JAX."""
    run, hosts = plan.config.run, plan.placement.learner_hosts
    if hosts > 1:
        jax.distributed.initialize(
            plan.placement.coordinator,
            hosts,
            rank,
            cluster_detection_method="deactivate",  # Under SLURM it would hide all GPUs but one.
            initialization_timeout=round(run.node_timeout),
        )
    found = jax.local_device_count() if run.device in ("auto", jax.default_backend()) else 0
    check_count("device", run.device, run.learner_devices, found)
    return ManyDevices(run.learner_devices) if hosts * run.learner_devices > 1 else None


def learner_trainer(
    plan: Plan,
    devices: ManyDevices | None,
    rings: Mapping[str, AnyRing],
    weights: Mapping[str, Any],
    engine: Engine | None,
) -> Trainer:
    """Returns the trainer, which is the same on every host."""
    recipe, with_labelers = plan.recipe, not plan.labeler_nodes
    models = [recipe.rule, *recipe.helpers, *(recipe.labelers if with_labelers else ())]
    spreading = {"spread": devices.spread} if devices else {}
    step = learner_step(recipe, with_labelers=with_labelers, **spreading)
    if devices:
        for ring in rings.values():
            ring.move_to(devices.here)
    return plan.trainer(models, step, inputs_of(rings, weights), engine)


def inputs_of(rings: Mapping[str, AnyRing], weights: Mapping[str, Any]) -> Inputs:
    return Inputs(**{name: ring.rows for name, ring in rings.items()}, weights=weights)


class Leading:
    """An engine that sends the other hosts each call, and whatever has changed since the last."""

    def __init__(
        self, plan: Plan, devices: ManyDevices, rings: Mapping[str, AnyRing], link: Link
    ) -> None:
        self._devices, self._rings, self._link = devices, rings, link
        self._tables = [replica_table(rank) for rank in range(1, plan.placement.learner_hosts)]
        self._rows_sent = dict.fromkeys(rings, 0)
        self._states_sent = False

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        capacities = {name: ring.sizes for name, ring in self._rings.items()}
        self._send({"capacities": capacities}, call.inputs.weights)
        compiled = self._devices.compile(loop, carry, call)

        def lead(carry: Carry, call: Call) -> Carry:
            if not self._states_sent:
                self._send({"states": True}, carry[0])
                self._states_sent = True
            for name, ring in self._rings.items():
                for first, packed in ring.rows_since(self._rows_sent[name]):
                    self._send({"ring": name, "first": first}, {"packed": packed})
                self._rows_sent[name] = ring.added
            self._send({"steps": [int(call.start), int(call.stop)]}, call.inputs.weights)
            return compiled(carry, call)

        return lead

    def _send(self, info: dict[str, Any], arrays: Any) -> None:
        for table in self._tables:
            self._link.put(table, Bundle(info, arrays))


class ReplicaNode:
    """Has nothing to save, since its states equal the first host's."""

    def __init__(self, plan: Plan, rank: int, link: Link) -> None:
        self._plan, self._table, self._link = plan, replica_table(rank), link
        self._devices = open_devices(plan, rank)
        self._rings: dict[str, AnyRing] = {}
        link.wait_until(lambda: self.step() and self._rings)  # Compiling is part of starting.

    def step(self) -> bool:
        messages = self._link.transport.take(self._table)
        for info, arrays in messages:
            self._follow(info, arrays)
        if not messages:
            time.sleep(_POLL_SECONDS)
        return True

    def close(self) -> None:
        pass

    def _follow(self, info: dict[str, Any], arrays: Any) -> None:
        plan, devices = self._plan, self._devices
        if "capacities" in info:
            self._rings = {
                name: plan.ring_layout(name).make_ring(*n) for name, n in info["capacities"].items()
            }
            self._trainer = learner_trainer(plan, devices, self._rings, arrays, devices)
        elif "states" in info:
            self._trainer.restore(shaped_like(self._trainer.states, arrays))
        elif "ring" in info:
            self._rings[info["ring"]].write_at(info["first"], arrays["packed"])
        else:
            self._trainer.run(inputs_of(self._rings, arrays), *info["steps"])
