"""How demonstrations are cut, split and batched."""

import jax
import numpy as np
import pytest
from helpers import IMITATE
from workbench import Workbench

from acme_explore.agents.imitation import config
from acme_explore.agents.imitation.demonstrations import Demonstrations

KEY = jax.random.key(0)


def test_demonstrations_are_cut_split_and_never_hold_unread_actions():
    bench = Workbench(IMITATE, method="gaifo", env="toys:Cue", traj_frac=0.295)
    demos = Demonstrations(bench.inputs.prior, bench.experiment.task.spec, 0.25)
    assert bench.prior.shards[0].episodes == 29 and len(demos.validation) == 21
    assert sorted([*demos.shuffled(KEY).tolist(), *demos.validation]) == list(range(87))
    batch = demos.gather(np.arange(87))
    assert np.isnan(batch.action).all() and np.isnan(batch.reward).all()
    sequences, recurrent_state, is_training = demos.sequences(
        np.array([4, 86, 0, 0, 0, 0, 0, 0]), 4, 1
    )
    assert sequences.tolist() == [[3, 4, 5, 6], [84, 85, 86, 0]]
    assert recurrent_state.restarts.tolist() == [[True, False, False, True]] * 2
    assert (is_training == np.isin(sequences, demos.training)).all()


@pytest.mark.parametrize(("size", "ratio", "expected"), [(128, 0, 128), (10, 0.5, 19), (1, 0.9, 1)])
def test_the_fewest_transitions_leave_one_batch(size, ratio, expected):
    assert config.DemonstrationSettings(size, ratio).min_transitions == expected
