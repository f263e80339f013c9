"""Evaluation: the evaluator node, and the learner's requests to it."""

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np

from acme_explore.envs.environment import Environment
from acme_explore.envs.task import Task
from acme_explore.runtime.acme_compat import Saveable
from acme_explore.runtime.nodes.env_loop import evaluate_policy, evaluation_limit
from acme_explore.runtime.storage.best import keep_candidate
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.stored_base import base_policy_of
from acme_explore.runtime.transport.client import NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import EVALUATED, EVALUATIONS
from acme_explore.utils.seeds import derive_seed

if TYPE_CHECKING:  # `eval` needs no JAX.
    from acme_explore.runtime.experiment import Experiment


def evaluation_environment(task: Task, seed: int) -> Environment:
    return task.make_environment(derive_seed(seed, "evaluation environment"))


class _Abandoned(Exception):
    """The run is stopping, and will not wait for an evaluation."""


class EvaluatorNode:
    """Scores each policy that the learner sends. Its steps are never trained on.

    A request stays in its table until it is done, so a restart loses none.
    """

    def __init__(self, experiment: "Experiment", client: NodeClient) -> None:
        self._run = experiment.config.run
        self._client = client
        self._max_steps = evaluation_limit(self._run, experiment.task)
        self._environment = evaluation_environment(experiment.task, self._run.seed)
        self._base = base_policy_of(experiment.config, experiment.folder, experiment.task.spec)

    def step(self) -> bool:
        request, done = map(self._client.transport.latest, (EVALUATIONS, EVALUATED))
        if not request or self._client.stopping or (done and done.info == request.info):
            return False
        with contextlib.suppress(_Abandoned):
            result = evaluate_policy(
                self._environment,
                request.arrays,
                episodes=self._run.eval_episodes,
                seed=self._run.seed,
                on_step=self._on_env_step,
                max_steps=self._max_steps,
                base=self._base,
            )
            step = request.info["step"]
            self._client.write({"source": "evaluation", "env_steps": step, **result})
            if step == self._run.max_steps:
                self._client.report(NodeEvent.EVALUATED)
            self._client.put(EVALUATED, Bundle(request.info))
        return True

    def close(self) -> None:
        self._environment.close()

    def _on_env_step(self) -> None:
        self._client.keep_alive()
        if self._client.stopping:
            raise _Abandoned


class EvaluationRequests(Saveable):
    """Sends the learner's policies to the evaluator, one at a time.

    An unanswered request is saved in the checkpoint, so that the learning curve has no gap.
    """

    def __init__(self, experiment: "Experiment", client: NodeClient) -> None:
        self._experiment, self._client = experiment, client
        self._last: Bundle | None = None

    def request(self, step: int, policy: Any) -> None:
        run = self._experiment.config.run
        if not run.eval_episodes:
            if step == run.max_steps:
                self._client.report(NodeEvent.EVALUATED)
            return
        self._client.wait_until(lambda: self._client.stopping or not self._unanswered())
        if run.keep_best:
            keep_candidate(self._experiment.folder, step, policy)
        self._last = Bundle({"step": step}, policy)
        self._client.put(EVALUATIONS, self._last)

    def save(self) -> dict[str, Any]:
        last = self._unanswered()
        return {"step": np.int64(last.info["step"]), "policy": last.arrays} if last else {}

    def restore(self, state: dict[str, Any]) -> None:
        if state:
            self.request(int(state["step"]), state["policy"])

    def _unanswered(self) -> Bundle | None:
        done = self._client.transport.latest(EVALUATED)
        return None if done and self._last and done.info == self._last.info else self._last
