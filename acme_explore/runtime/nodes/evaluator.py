"""The evaluator: scores each policy that the learner sends. Its steps are never trained on."""

import contextlib

from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.nodes.rollout import evaluate_policy
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.interface import EVALUATED, EVALUATIONS
from acme_explore.runtime.transport.link import Link, Report


class _Abandoned(Exception):
    """The run is stopping, and will not wait for an evaluation."""


class EvaluatorNode:
    """A request stays in its table until it is done, so a restart loses none."""

    def __init__(self, plan: Plan, link: Link) -> None:
        self._run = plan.config.run
        self._link = link
        self._environment = plan.task.make_environment()

    def step(self) -> bool:
        request, done = map(self._link.transport.latest, (EVALUATIONS, EVALUATED))
        if not request or self._link.stopping or (done and done.info == request.info):
            return False
        with contextlib.suppress(_Abandoned):
            result = evaluate_policy(
                self._environment,
                request.arrays,
                episodes=self._run.eval_episodes,
                seed=self._run.seed,
                on_step=self._check_in,
            )
            step = request.info["step"]
            self._link.write({"source": "evaluation", "env_steps": step, **result})
            if step == self._run.max_steps:
                self._link.report(Report.EVALUATED)
            self._link.put(EVALUATED, Bundle(request.info))
        return True

    def close(self) -> None:
        self._environment.close()

    def _check_in(self) -> None:
        self._link.keep_alive()
        if self._link.stopping:
            raise _Abandoned
