"""A learner over several devices or hosts. The other hosts repeat the first host's calls."""

import os
import time
from typing import Any

import jax

from acme_explore.agents.core.trainer import Call, Carry, DataParallelExecutor, Loop
from acme_explore.replay.layouts import AnyBuffer
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.learner import NamedBuffers, inputs_of, make_trainer
from acme_explore.runtime.network.tunnel import EVERY_INTERFACE, own_address
from acme_explore.runtime.storage.bundle import Bundle, restore_tree
from acme_explore.runtime.system.checks import check_count
from acme_explore.runtime.system.native import bypass_http_proxy
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import QueueTransport, replica_table

_POLL_SECONDS = 0.002  # Every device waits for the slowest host to hear of a call.


def open_devices(experiment: Experiment, rank: int) -> DataParallelExecutor | None:
    """Returns the executor for the learner's devices, or None if it has only one.

    It joins the other learner hosts, if any, so it must come before any other use of JAX.
    """
    run, hosts = experiment.config.run, experiment.placement.learner_hosts
    if hosts > 1:
        head, _, port = experiment.placement.coordinator.partition(":")
        address = own_address(head) or EVERY_INTERFACE
        bypass_http_proxy(head)
        jax.distributed.initialize(
            experiment.placement.coordinator,
            hosts,
            rank,
            cluster_detection_method="deactivate",  # Under SLURM it would hide all GPUs but one.
            initialization_timeout=round(run.node_timeout),
            coordinator_bind_address=f"[{address}]:{port}"
            if ":" in address
            else f"{address}:{port}",
        )
    elif run.learner_devices > 1:
        os.environ["NCCL_SOCKET_IFNAME"] = "lo"  # NCCL opens ports even among one machine's GPUs.
    found = jax.local_device_count() if run.device in ("auto", jax.default_backend()) else 0
    check_count("device", run.device, run.learner_devices, found)
    return DataParallelExecutor(run.learner_devices) if hosts * run.learner_devices > 1 else None


class MultiHostExecutor:
    """An executor that sends the other hosts each call, and what has changed since the last."""

    def __init__(
        self,
        experiment: Experiment,
        devices: DataParallelExecutor,
        client: NodeClient,
        buffers: NamedBuffers,
    ) -> None:
        self._devices, self._buffers, self._client = devices, buffers, client
        self._tables = [
            replica_table(rank) for rank in range(1, experiment.placement.learner_hosts)
        ]
        self._transitions_sent = dict.fromkeys(buffers, 0)
        self._states_sent = False

    def compile(self, loop: Loop, carry: Carry, call: Call) -> Loop:
        capacities = {name: buffer.sizes for name, buffer in self._buffers.items()}
        self._send({"capacities": capacities}, call.inputs.weights)
        compiled = self._devices.compile(loop, carry, call)

        def send_and_run(carry: Carry, call: Call) -> Carry:
            if not self._states_sent:
                self._send({"states": True}, carry[0])
                self._states_sent = True
            for name, buffer in self._buffers.items():
                for first, packed in buffer.transitions_since(self._transitions_sent[name]):
                    self._send({"buffer": name, "first": first}, {"packed": packed})
                self._transitions_sent[name] = buffer.added
            self._send({"steps": [int(call.start), int(call.stop)]}, call.inputs.weights)
            return compiled(carry, call)

        return send_and_run

    def _send(self, info: dict[str, Any], arrays: Any) -> None:
        for table in self._tables:
            self._client.put(table, Bundle(info, arrays))


class ReplicaNode:
    """Repeats the learner's calls on another host. Its states are equal, so it saves nothing."""

    def __init__(
        self, experiment: Experiment, rank: int, client: NodeClient[QueueTransport]
    ) -> None:
        self._experiment, self._table, self._client = experiment, replica_table(rank), client
        self._devices = open_devices(experiment, rank)
        self._buffers: dict[str, AnyBuffer] = {}
        client.wait_until(lambda: self.step() and self._buffers)  # Compiling is part of starting.

    def step(self) -> bool:
        messages = self._client.transport.take(self._table)
        for info, arrays in messages:
            self._handle(info, arrays)
        if not messages:
            time.sleep(_POLL_SECONDS)
        return True

    def close(self) -> None:
        pass

    def _handle(self, info: dict[str, Any], arrays: Any) -> None:
        experiment, devices = self._experiment, self._devices
        if "capacities" in info:
            self._buffers = {
                name: experiment.buffer_layout(name).make_buffer(*sizes)
                for name, sizes in info["capacities"].items()
            }
            self._trainer = make_trainer(experiment, self._buffers, arrays, devices, devices)
        elif "states" in info:
            self._trainer.restore(restore_tree(self._trainer.states, arrays))
        elif "buffer" in info:
            self._buffers[info["buffer"]].write_at(info["first"], arrays["packed"])
        else:
            self._trainer.run(inputs_of(self._buffers, arrays), *info["steps"])
