"""How far the learner goes at a time, and which of those steps earn updates."""

from typing import NamedTuple

from acme_explore.runtime.nodes.label_feed import LabelFeed
from acme_explore.runtime.nodes.node import next_multiple
from acme_explore.runtime.nodes.online_replay import OnlineReplay
from acme_explore.runtime.plan import Plan


class Stretch(NamedTuple):
    """The steps before `stop`. Those before `first_earning` pass without an update."""

    stop: int
    first_earning: int


def next_stretch(plan: Plan, start: int, replay: OnlineReplay, labels: LabelFeed) -> Stretch:
    """Goes as far as rows and labels allow, and pauses wherever something is due."""
    run, recipe = plan.config.run, plan.recipe
    stop = min(next_multiple(start, run.log_every), next_multiple(start, run.eval_every))
    if recipe.is_offline:
        return Stretch(min(stop, next_multiple(start, run.checkpoint_every), run.max_steps), start)
    stop = min(stop, replay.ready_steps)
    if recipe.rounds:
        return Stretch(stop, recipe.rounds.around(start)[-1])
    is_early = start < recipe.start_training
    stop = min(stop, recipe.start_training if is_early else labels.furthest_step())
    has_rows = replay.ring.added  # No episode may have ended yet.
    return Stretch(stop, start if has_rows and not is_early else stop)
