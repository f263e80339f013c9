"""The labeler node, and how it gets its state back when a run resumes."""

from collections.abc import Iterator

from acme_explore.agents.core.schedules import next_multiple
from acme_explore.agents.core.steps import labeler_step
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.samplers import Inputs
from acme_explore.runtime.buffers import OnlineReplay, batch_maker
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.pretraining import start_from_stages
from acme_explore.runtime.storage.bundle import Bundle, restore_tree
from acme_explore.runtime.storage.checkpoints import Checkpoint, read_checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import (
    NOT_READY,
    STATE_REQUEST,
    QueueTransport,
    restore_table,
    state_table,
    weights_table,
)

_BLOCK_BYTES = 8 * 2**20  # The size of each message of transitions to a remote labeler.


class LabelerNode:
    """Trains one labeler, with updates for each online transition, and publishes its weights.

    It publishes its step even before it starts to train, since the learner waits for that step.
    """

    def __init__(
        self, experiment: Experiment, name: str, client: NodeClient[QueueTransport]
    ) -> None:
        (labeler,) = (labeler for labeler in experiment.labeler_nodes if labeler.name == name)
        self._name, self._table, self._client = name, labeler.table, client
        self._log_every = experiment.config.run.log_every
        self._replay = OnlineReplay(experiment)
        self._trainer = experiment.trainer([labeler], labeler_step(labeler), self._inputs)
        self._trained = 0
        self._answered: Bundle | None = None
        self._experiment = experiment
        self._awaited_stages = [
            stage.model.name for stage in experiment.agent_spec.stages if name in stage.initialises
        ]
        if saved := restore_labeler(experiment, name, self._replay, client):
            self._trainer.restore(restore_tree(self._trainer.states, saved.arrays))
            self._trained, self._awaited_stages = saved.info["trained"], []
        self._publish()

    def step(self) -> bool:
        if self._awaited_stages:
            return self._load_pretrained()
        request = self._client.transport.latest(STATE_REQUEST)
        if request and request != self._answered:
            info = {**request.info, "trained": self._trained}
            self._client.put(state_table(self._name), Bundle(info, self._trainer.save()))
            self._answered = request
            return True
        if self._client.stopping:
            return False
        if self._trained >= self._replay.ready_steps:
            self._replay.add(self._client.transport.take_chunks(self._table))
        if self._trained >= self._replay.ready_steps:
            return False

        stop = min(self._replay.ready_steps, next_multiple(self._trained, self._log_every))
        self._trained = self._trainer.advance(self._inputs, self._trained, stop)
        self._publish()
        if self._trained % self._log_every == 0 and (metrics := self._trainer.take_metrics()):
            self._client.write({"source": self._name, "env_steps": self._trained, **metrics})
        return True

    def close(self) -> None:
        pass

    @property
    def _inputs(self) -> Inputs:
        return Inputs(online=self._replay.buffer.view)

    def _load_pretrained(self) -> bool:
        latest = self._client.transport.latest
        results = {name: latest(weights_table(name)) for name in self._awaited_stages}
        weights = {name: result.arrays for name, result in results.items() if result}
        if len(weights) < len(results):
            return False
        start_from_stages(self._experiment, self._trainer, weights)
        self._awaited_stages = []
        self._publish()
        return True

    def _publish(self) -> None:
        step = NOT_READY if self._awaited_stages else self._trained
        self._client.publish_weights(self._name, self._trainer.weights(self._name), step)


def send_labeler_state(experiment: Experiment, client: NodeClient) -> None:
    """Sends the checkpoint to labelers on a host that cannot read the run folder.

    Each gets the online transitions, and then its state.
    """
    if not (experiment.checkpoint and experiment.placement.remote_labelers):
        return
    checkpoint = read_checkpoint(experiment.checkpoint)
    names = [labeler.name for labeler in experiment.labeler_nodes]
    for batch in _blocks(experiment, checkpoint):
        client.keep_alive()
        for name in names:
            client.put(restore_table(name), Bundle({}, batch._asdict()))
    for name in names:
        client.put(restore_table(name), _state_of(name, checkpoint))


def restore_labeler(
    experiment: Experiment, name: str, replay: OnlineReplay, client: NodeClient[QueueTransport]
) -> Bundle | None:
    """Refills `replay`. Returns the labeler's state and `trained` steps, or None in a new run."""
    if experiment.checkpoint:
        checkpoint = read_checkpoint(experiment.checkpoint)
        replay.add(replay.logged(checkpoint, client.keep_alive))
        return _state_of(name, checkpoint)
    states = []

    def receive() -> bool:
        for bundle in client.transport.take(restore_table(name)):
            if bundle.info:
                states.append(bundle)
            else:
                replay.add_batch(Batch(**bundle.arrays))
        return bool(states)

    if experiment.placement.head_resumes:
        client.wait_until(receive)
    return states[0] if states else None


def _state_of(name: str, checkpoint: Checkpoint) -> Bundle:
    return Bundle({"trained": checkpoint.trained_steps[name]}, {name: checkpoint.states[name]})


def _blocks(experiment: Experiment, checkpoint: Checkpoint) -> Iterator[Batch]:
    block, count, make_batch = [], 0, batch_maker(experiment)
    for chunk in read_chunks(experiment.folder, checkpoint.log_position):
        block.append(make_batch(chunk))
        count += chunk.num_transitions
        if count * experiment.layout.scattered_transition_bytes > _BLOCK_BYTES:
            yield concatenate(block)
            block, count = [], 0
    if block:
        yield concatenate(block)
