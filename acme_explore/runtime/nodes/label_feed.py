"""What the learner gets from labelers in other nodes. Without such nodes it is all empty."""

from typing import Any

from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.nodes.relabeled_window import RelabeledWindow
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.interface import (
    NOT_READY,
    RELABELED,
    STATE_REQUEST,
    state_table,
)
from acme_explore.runtime.transport.link import Link


class LabelFeed:
    def __init__(self, plan: Plan, link: Link) -> None:
        self.window = RelabeledWindow(plan) if plan.has_relabeler else None
        self._plan = plan
        self._link = link
        self._names = [labeler.name for labeler in plan.labeler_nodes]
        self._online_names = [
            labeler.name for labeler in plan.recipe.online.labelers if labeler.name in self._names
        ]
        self._requests = 0
        link.get_variables(self._names)  # From here on, every labeler can answer for a checkpoint.

    def receive(self) -> bool:
        """Takes newly relabeled chunks. Returns whether there were any."""
        if not self.window:
            return False
        chunks = self._link.transport.take_chunks(RELABELED)
        self.window.add(chunks)
        return bool(chunks)

    def receive_early(self) -> None:
        """The same while the device is busy. It is no heartbeat, since a device can hang."""
        if self.window:
            self._link.transport.poll()
            self.receive()

    def online_weights(self) -> dict[str, Any]:
        """Returns the weights that label online rows."""
        return {name: bundle.arrays for name, bundle in self._online_bundles().items()}

    def furthest_step(self) -> int:
        """Returns how far the learner may train before its labels are too old."""
        run = self._plan.config.run
        steps = [bundle.info["step"] for bundle in self._online_bundles().values()]
        if NOT_READY in steps:
            return self._plan.recipe.start_training
        if self.window:
            covered = self.window.schedule.step_covered(self.window.ring.added)
            if covered is None:
                return self._plan.recipe.start_training
            steps.append(covered)
        return min(steps, default=run.max_steps) + run.max_label_lag

    def ages(self, env_steps: int) -> dict[str, float]:
        """Returns the learner's rows minus those that the labelers had consumed."""
        versions = [bundle.info["step"] for bundle in self._online_bundles().values()]
        ages = {"online_label_age": float(env_steps - min(versions))} if versions else {}
        if self.window:
            return {"label_age": env_steps - self.window.mean_version, **ages}
        if self._plan.recipe.labelers:  # In the learner, labels are made as rows are drawn.
            return {"label_age": ages.get("online_label_age", 0.0)}
        return {}

    def request_states(self) -> None:
        self._requests += 1
        if self._names:
            self._link.put(STATE_REQUEST, Bundle({"request": self._requests}))

    def states(self) -> dict[str, Bundle] | None:
        """Returns each labeler's answer to the last request, or None while one is missing."""
        answers = {}
        for name in self._names:
            answer = self._link.transport.latest(state_table(name))
            if answer is None or answer.info["request"] != self._requests:
                return None
            answers[name] = answer
        return answers

    def _online_bundles(self) -> dict[str, Bundle]:
        names = self._online_names
        return dict(zip(names, self._link.get_variables(names), strict=True))
