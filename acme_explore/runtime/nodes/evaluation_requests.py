"""The learner's requests to the evaluator, one at a time."""

from typing import Any

import acme
import numpy as np

from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.best import keep_candidate
from acme_explore.runtime.transport.interface import EVALUATED, EVALUATIONS
from acme_explore.runtime.transport.link import Link


class EvaluationRequests(acme.Saveable):
    """One that is unanswered goes into the checkpoint, so that the learning curve has no gap."""

    def __init__(self, plan: Plan, link: Link) -> None:
        self._plan, self._link = plan, link
        self._last: Bundle | None = None

    def request(self, step: int, policy: Any) -> None:
        self._link.wait_until(lambda: self._link.stopping or not self._unanswered())
        if self._plan.config.run.keep_best:
            keep_candidate(self._plan.folder, step, policy)
        self._last = Bundle({"step": step}, policy)
        self._link.put(EVALUATIONS, self._last)

    def save(self) -> dict[str, Any]:
        last = self._unanswered()
        return {"step": np.int64(last.info["step"]), "policy": last.arrays} if last else {}

    def restore(self, state: dict[str, Any]) -> None:
        if state:
            self.request(int(state["step"]), state["policy"])

    def _unanswered(self) -> Bundle | None:
        done = self._link.transport.latest(EVALUATED)
        return None if done and self._last and done.info == self._last.info else self._last
