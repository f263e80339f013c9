"""What a new run takes from earlier ones: weights, or a first round of experience."""

from collections.abc import Iterator
from typing import Any

import jax

from acme_explore.agents.loans import Loan
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.labelers.labeler import Adopting
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.trained import open_run


def check_loans(plan: Plan) -> None:
    rule, policies = plan.recipe.rule, lent_policies(plan)
    if policies:
        assert isinstance(rule, Adopting)
        jax.eval_shape(lambda: rule.adopt(rule.init(jax.random.key(0)), policies))
    if loan := plan.recipe.head_start:
        assert plan.recipe.rounds
        (config, checkpoint), needed = _opened(loan), plan.recipe.rounds.first_rows
        if load_task(config.task).spec != plan.task.spec:
            raise InputError(
                f"{loan.setting}: {loan.run} has other observations or actions than "
                f"{plan.config.task.env}. Name a run on this task."
            )
        RunFolder(loan.run).check_experience(checkpoint)
        if (found := sum(chunk.length for chunk in lent_chunks(plan))) < needed:
            raise InputError(
                f"{loan.setting}: {loan.run} holds {found:,} steps, and the first round takes "
                f"{needed:,}. Name a longer run, or shorten the round."
            )


def lent_policies(plan: Plan) -> list[dict[str, Any]]:
    return [_opened(loan)[1].policy for loan in plan.recipe.loans]


def lent_chunks(plan: Plan) -> Iterator[Chunk]:
    """Yields about a first round. Its episodes get numbers below any actor's."""
    if not (plan.recipe.head_start and plan.recipe.rounds):
        return
    loan, left, numbers = plan.recipe.head_start, plan.recipe.rounds.first_rows, dict[int, int]()
    for chunk in read_chunks(RunFolder(loan.run).path, _opened(loan)[1].log_position):
        episode = numbers.setdefault(chunk.episode, -1 - len(numbers))
        yield chunk._replace(episode=episode, version=0, note=None)
        if (left := left - chunk.length) <= 0:
            return


def _opened(loan: Loan) -> tuple:
    try:
        return open_run(loan.run, best=loan.is_best)
    except InputError as error:
        raise InputError(f"{loan.setting}: {error}") from error
