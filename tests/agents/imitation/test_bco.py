"""BCO's rollout schedule and its learning-rate decay."""

from helpers import IMITATE
from workbench import experiment_of

from acme_explore.agents.imitation.networks import linear_decay


def test_bcos_rollouts_and_decay():
    sizes = {"bco_alpha": 3, "bco_alpha_size": 1000, "bco_expl_steps": 500, "num_processes": 4}
    experiment = experiment_of(IMITATE, method="bco", **sizes)
    schedule, max_steps = experiment.agent_spec.schedule, experiment.config.run.max_steps
    assert (schedule.steps, max_steps - 500, schedule.count_within(max_steps)) == (250, 3000, 4)
    spans = [range(*schedule.rollout_at(step)[:2]) for step in (499, 500)]
    assert spans == [range(500), range(500, 1500)]
    assert [linear_decay(step, 50 * 4) for step in (50, 201)] == [0.75, 0]
