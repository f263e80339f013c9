"""The skills that `supe_counts` builds for a task, and the state that its reward model saves."""

import jax
import pytest
from workbench import experiment_of

from acme_explore.utils import trees


def built(**overrides):
    return experiment_of("pendulum", method="supe_counts", **overrides).agent_spec


@pytest.mark.parametrize(
    ("overrides", "horizon", "stages"),
    [
        ({}, 3, 1),
        ({"max_episode_steps": 10}, 1, 1),
        ({"max_episode_steps": 10, "skills": "learned"}, 3, 2),
        ({"env": "toys:Centipede", "max_episode_steps": 1000}, 8, 2),
        ({"env": "toys:Centipede", "skills": "held", "skill_horizon": 5}, 5, 1),
    ],
    ids=str,
)
def test_skills_follow_the_actions_and_the_episodes(overrides, horizon, stages):
    agent_spec = built(**overrides)
    assert (len(agent_spec.transform.reward_weights), len(agent_spec.stages)) == (horizon, stages)


@pytest.mark.parametrize(
    ("normalizes", "expected"),
    [
        (True, {("model", "scales", "mean"), ("model", "model", "steps"), ("bounds", "lowest")}),
        (False, {("scales", "mean"), ("model", "steps")}),
    ],
)
def test_the_reward_model_has_the_keys_of_stored_checkpoints(normalizes, expected):
    model = built(normalize_rewards=normalizes).prior.labelers[0]
    state = jax.eval_shape(model.init, jax.random.key(0))
    assert expected <= {path for path, _ in trees.flatten_with_path(state)}
