"""BCO's rollouts and its learning-rate decay."""

import numpy as np
import pytest
from helpers import IMITATE
from workbench import Workbench, experiment_of

from acme_explore.agents.imitation.networks import linear_decay


def test_bcos_rollouts_and_decay():
    sizes = {"bco_alpha": 3, "bco_alpha_size": 1000, "bco_expl_steps": 500, "num_processes": 4}
    experiment = experiment_of(IMITATE, method="bco", **sizes)
    schedule, max_steps = experiment.agent_spec.schedule, experiment.config.run.max_steps
    assert (schedule.steps, max_steps - 500, schedule.count_within(max_steps)) == (250, 3000, 4)
    spans = [range(*schedule.rollout_at(step)[:2]) for step in (499, 500)]
    assert spans == [range(500), range(500, 1500)]
    assert [linear_decay(step, 50 * 4) for step in (50, 201)] == [0.75, 0]


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_later_rollouts_have_the_given_action_noise(noise):
    bench = Workbench(IMITATE, method="bco", bco_expl_steps=10, bco_action_noise=noise)
    act = bench.agent_spec.acting.begin_episode(np.random.default_rng(0))
    actions = [act({"policy": bench.policy}, 10, np.zeros(1, np.float32)) for _ in range(1000)]
    assert np.std(actions) == pytest.approx(noise, abs=0.02)
