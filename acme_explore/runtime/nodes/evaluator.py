"""The evaluator: scores each policy that the learner sends. Its steps are never trained on."""

import contextlib

from acme_explore.runtime.nodes.rollout import evaluate_policy
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.interface import EVALUATIONS
from acme_explore.runtime.transport.link import Link, Report


class _Abandoned(Exception):
    """The run is stopping, and will not wait for an evaluation."""


class EvaluatorNode:
    def __init__(self, plan: Plan, link: Link) -> None:
        self._run = plan.config.run
        self._link = link
        self._environment = plan.task.make_environment()

    def step(self) -> bool:
        requests = self._link.transport.take(EVALUATIONS)
        with contextlib.suppress(_Abandoned):
            for info, weights in requests:
                result = evaluate_policy(
                    self._environment,
                    weights,
                    episodes=self._run.eval_episodes,
                    seed=self._run.seed,
                    on_step=self._check_in,
                )
                self._link.write({"source": "evaluation", "env_steps": info["step"], **result})
                if info["step"] == self._run.max_steps:
                    self._link.report(Report.EVALUATED)
        return bool(requests)

    def close(self) -> None:
        self._environment.close()

    def _check_in(self) -> None:
        self._link.keep_alive()
        if self._link.stopping:
            raise _Abandoned
