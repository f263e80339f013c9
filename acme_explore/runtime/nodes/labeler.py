"""A labeler's own node: trains it on online rows and publishes its weights."""

from acme_explore.agents.steps import Inputs, labeler_step
from acme_explore.runtime.bundle import Bundle, shaped_like
from acme_explore.runtime.nodes.handover import restore_labeler
from acme_explore.runtime.nodes.node import next_multiple
from acme_explore.runtime.nodes.online_replay import OnlineReplay
from acme_explore.runtime.nodes.pretraining import start_from_stages
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.interface import (
    NOT_READY,
    STATE_REQUEST,
    state_table,
    weights_table,
)
from acme_explore.runtime.transport.link import Link


class LabelerNode:
    """Earns updates per online row, as the learner does.

    It publishes its count even before it starts to train, since the learner waits on that count.
    """

    def __init__(self, plan: Plan, name: str, link: Link) -> None:
        (labeler,) = (labeler for labeler in plan.labeler_nodes if labeler.name == name)
        self._name, self._table, self._link = name, labeler.table, link
        self._log_every = plan.config.run.log_every
        self._replay = OnlineReplay(plan)
        self._trainer = plan.trainer([labeler], labeler_step(labeler), self._inputs)
        self._trained = 0
        self._answered: Bundle | None = None
        self._plan = plan
        self._awaited = [
            stage.model.name for stage in plan.recipe.stages if name in stage.initialises
        ]
        if saved := restore_labeler(plan, name, self._replay, link):
            self._trainer.restore(shaped_like(self._trainer.states, saved.arrays))
            self._trained, self._awaited = saved.info["trained"], []
        self._publish()

    def step(self) -> bool:
        if self._awaited:
            return self._adopt()
        request = self._link.transport.latest(STATE_REQUEST)
        if request and request != self._answered:
            info = {**request.info, "trained": self._trained}
            self._link.put(state_table(self._name), Bundle(info, self._trainer.save()))
            self._answered = request
            return True
        if self._link.stopping:
            return False
        if self._trained >= self._replay.ready_steps:
            self._replay.add(self._link.transport.take_chunks(self._table))
        if self._trained >= self._replay.ready_steps:
            return False

        stop = min(self._replay.ready_steps, next_multiple(self._trained, self._log_every))
        self._trained = self._trainer.advance(self._inputs, self._trained, stop)
        self._publish()
        if self._trained % self._log_every == 0 and (metrics := self._trainer.take_metrics()):
            self._link.write({"source": self._name, "env_steps": self._trained, **metrics})
        return True

    def close(self) -> None:
        pass

    @property
    def _inputs(self) -> Inputs:
        return Inputs(online=self._replay.ring.rows)

    def _adopt(self) -> bool:
        results = {name: self._link.transport.latest(weights_table(name)) for name in self._awaited}
        weights = {name: result.arrays for name, result in results.items() if result}
        if len(weights) < len(results):
            return False
        start_from_stages(self._plan, self._trainer, weights)
        self._awaited = []
        self._publish()
        return True

    def _publish(self) -> None:
        step = NOT_READY if self._awaited else self._trained
        self._link.publish_weights(self._name, self._trainer.weights(self._name), step)
