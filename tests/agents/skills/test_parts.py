"""ViSkill's maths, parts, tasks, options and refusals."""

import dataclasses
import functools
import json
import sys

import jax
import numpy as np
import pytest
from helpers import CHAIN, same_bits
from pytest import approx
from workbench import Workbench, experiment_of

from acme_explore import Chained, Subtask
from acme_explore.agents.skills import losses
from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.her import Episodes, SkillBatch, SubgoalTransitions, sample_where
from acme_explore.agents.skills.stacks import member
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks import catalog
from acme_explore.envs.tasks.latch import Latch
from acme_explore.errors import InputError
from acme_explore.networks.numpy_episode import Hierarchy
from acme_explore.runtime.storage.best import best_policy, keep_candidate

close = functools.partial(approx, abs=1e-5)
array, KEY = functools.partial(np.array, dtype=np.float32), jax.random.key(0)
THREE = {"env": "surrol/bipeg-board", "hidden_dims": [2], "prior_steps": 100}


def test_dexs_expert_action_and_target():
    known, actions = array([[1], [4], [9], [20]]), array([[1, 0], [0, 1], [-1, 0], [5, 5]])
    expert = losses.neighbours_action(array([[0]]), known=known, actions=actions, k=3)
    assert expert[0].tolist() == close([0.575210, 0.244728])
    distance = losses.action_distance(expert[0], array([0.5, 0.5]), 2)
    target = functools.partial(losses.skill_target, reward=-1, discount=0.99)
    assert distance == close(0.035410)
    assert target(next_q=-10, penalty=5 * distance, depth=5) == close(-11.077050)
    assert [target(next_q=-600, depth=depth) for depth in (5, 1)] == approx([-500, -100])
    assert [losses.action_distance(array([3, -4]), 0, p) for p in (1, -1)] == approx([24.5, 8])


def constant(params, outputs):
    """Returns the network that gives `outputs` whatever it reads."""
    params = jax.tree.map(np.zeros_like, params)
    params[max(params)]["b"] += array(outputs)
    return params


@pytest.mark.parametrize(("slope", "expected"), [(1, 3.5), (-1, 2.25)])
def test_ddpgbcs_filter_asks_the_target_critic(monkeypatch, slope, expected):
    agent = experiment_of(
        CHAIN, method="ddpgbc", hidden_dims=[1], critic_lr=1e-12
    ).agent_spec.rule.agent
    state = agent.init(KEY)
    judge = constant(state.target_critic, 0)
    judge["layer_0"]["w"][-2], judge["layer_1"]["w"][0] = 1, slope
    state = agent._state(
        constant(state.actor.params, np.arctanh([0.5, -0.5])), constant(judge, -2), state.moments
    )._replace(target_critic=judge)
    steps, step = [], agent._step
    monkeypatch.setattr(agent, "_step", lambda _, *a: steps.append(step(state, *a)) or steps[-1])
    row = SkillBatch(np.zeros((1, 5)), array([[1, 0]]), array([-1]), np.zeros((1, 5)), None)
    agent.iterate(state, row, row)
    assert [metrics["actor_loss"] for _, metrics in steps] == close([2.25, expected])


def test_weighted_cloning_and_the_bounded_deviation():
    advantage, log_prob = array([1, 0, -1]), array([-1, -2, -3])
    loss = functools.partial(losses.weighted_cloning_loss, advantage=advantage, lam=1)
    assert loss(log_prob=log_prob) == close(4.274369)
    weights = -jax.grad(lambda each: loss(log_prob=each))(log_prob)
    assert weights.tolist() == close([1.995723, 0.734185, 0.270092])
    assert np.exp(losses.bounded_log_std(np, 0.0)) == close(0.223130)


def test_the_soft_value_takes_the_lower_twin():
    twins = array([[0.8, 0.7, 0.7], [0.6, 0.9, 0.9]])
    value = losses.soft_value(q=twins, log_prob=-2, temperature=array([0.1, 0.1, 0]))
    assert (0.99 * value).tolist() == close([0.792, 0.891, 0.693])


@pytest.mark.slow
def test_a_subgoal_is_worth_what_the_next_link_makes_of_it():
    def targets(link, **own):
        rule = experiment_of(CHAIN, **THREE, sc_agent="sac_sil", **own).agent_spec.rule
        state = jax.tree.map(np.array, jax.jit(rule.init)(KEY))
        twins = [
            constant(c, [[9], [q]])
            for c, q in zip(state.choosers.target_critics, (0.8, 0.6), strict=True)
        ]
        skills = state.skills.skills
        critic = skills.critic._replace(params=constant(skills.critic.params, [[9], [9], [-3]]))
        skills = state.skills._replace(skills=skills._replace(critic=critic))
        records = SubgoalTransitions(
            np.zeros((2, 14)), None, np.zeros((2, 14)), np.zeros((2, 8)), array([1, 0])
        )
        choosers = jax.device_put(state.choosers._replace(target_critics=twins))
        return rule.lesson(choosers, skills, link, records, KEY).target.tolist()

    assert targets(1) == close([0.99, 0]) and targets(0) == close([0.594] * 2)
    assert targets(1, raw_env_reward=False) == close([-2.97] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("delay", "moved"), [(3, [0, 0, 1, 0, 0, 1]), (None, [0] * 6)])
def test_the_policy_delay_counts_across_rounds(delay, moved):
    rule = experiment_of(
        CHAIN, sc_agent="sac_sil", policy_delay=delay, hidden_dims=[4]
    ).agent_spec.rule
    state = jax.jit(rule.init)(KEY)
    records = SubgoalTransitions(np.ones((2, 3)), np.ones((2, 2)), None, None, array([1, 0]))
    lesson, own = rule.lesson(state.choosers, None, 0, records, KEY), member(state.choosers, 0)
    learn = jax.jit(lambda count: rule._agent.learn(own._replace(iterations=count), lesson, KEY)[0])
    assert [not same_bits(learn(count).actor, own.actor) for count in range(6)] == moved


def test_the_chain_chooses_once_and_keeps_flags_and_fixed_positions():
    chooser = {"layer_0": {"w": np.zeros((1, 4)), "b": np.arctanh([0.5, -0.25, 0, 0])}}
    chain = {"progress": [0, 1], "state": [0], "desired": np.arange(2, 10).reshape(2, 4)}
    chain |= {"starts": [0, 2], "is_on": True, "bound": 4, "choosers": {"0": chooser}}
    weights = {"skills": {"0": "first", "1": "second"}, "chain": chain}
    hierarchy = Hierarchy()

    def goal_at(clock, is_alone=0, is_free=(True, True)):
        chain["is_free"] = np.array([is_free] * 2)
        skill, seen = hierarchy.delegate(weights, array([clock, is_alone, 7, 7, 0, 1, 8, 8, 1, 0]))
        return seen[2:6].tolist() if skill == "first" else seen[6:].tolist()

    assert goal_at(0, is_free=(False, True)) == [7, -1, 0, 1] and goal_at(0) == [2, -1, 0, 1]
    chooser["layer_0"]["b"] *= 0
    assert [goal_at(1), goal_at(2), goal_at(0, 1)] == [[2, -1, 0, 1], [8, 8, 1, 0], [7, 7, 0, 1]]


def test_the_best_policy_is_the_later_of_equals(tmp_path):
    for step, score in enumerate([0.9, 0.2, 0.9, 0.5], start=1):
        keep_candidate(tmp_path, step, {"w": np.array(step)})
        with (tmp_path / "metrics.jsonl").open("a") as file:
            print(
                json.dumps({"source": "evaluation", "env_steps": step, "success": score}), file=file
            )
    assert best_policy(tmp_path) == (3, {"w": 3}) and len(list(tmp_path.glob("policies/*"))) == 2


def chaining(episodes, **own):
    parts = Workbench(CHAIN, **{"hidden_dims": [4]} | own).act(episodes)
    parts.weights["policy"]["chain"]["is_on"] = True
    return parts.act(episodes)


@pytest.fixture(scope="module")
def parts():
    """Replay has wrapped around in the middle of an episode."""
    return chaining(6, replay_capacity=190)


def episodes_of(parts, stream):
    space = parts.agent_spec.acting.space
    return Episodes(getattr(parts.inputs, stream), getattr(space, stream), space)


def test_hindsight_goals_come_from_later_in_the_same_subtask(parts):
    own, whole = episodes_of(parts, "online"), parts.chunks[-1]
    slots = np.full(20_000, (parts.replay.buffer.added - 25 + 12) % 190)
    rows = own.skill_rows(parts.experiment.config.agent, 0, slots, KEY)
    goals = [whole.note[0, :2], *whole.observation[13:16, :2]]
    shares = [(rows.x[:, 3:] == goal).all(axis=1).mean() for goal in goals]
    assert shares == approx([0.2, 0.266667, 0.266667, 0.266667], abs=0.01) and sum(shares) == close(
        1
    )
    near = np.linalg.norm(rows.x[:, 3:] - goals[1], axis=1) <= 0.1
    assert (rows.reward == near - 1).all() and (rows.next_action == whole.action[13]).all()
    assert (rows.x[:, 3:] == rows.next_x[:, 3:]).all()


@pytest.mark.parametrize(("sampler", "last"), [("her", 24), ("her_seq", 23)])
def test_a_skill_draws_only_its_own_rows(parts, sampler, last):
    own, settings = episodes_of(parts, "online"), ViskillSettings("ddpg", sampler_type=sampler)
    progress = np.array(parts.replay.buffer.array)[:, parts.agent_spec.acting.space.progress]
    for in_chains in False, True:
        slots = sample_where(own.has_rows(settings, 1, in_chains), (500,), KEY)
        clocks, is_alone = progress[slots].T
        assert set(clocks) == set(range(15, last + 1)) and is_alone.all() != in_chains


def test_records_hold_their_own_choice_hand_over_and_outcome(parts):
    own, wholes = episodes_of(parts, "online"), parts.chunks[6:]
    records = own.records(0, np.flatnonzero(own.has_records(0, successful=False)))
    found = {
        (*r.choice.tolist(), *r.next_state.tolist(), r.outcome.item())
        for r in map(SubgoalTransitions._make, zip(*records, strict=True))
    }
    assert found == {(*c.note[0, 2:], *c.observation[15, 8:11], c.success[24]) for c in wholes}
    assert own.has_records(0, successful=True).sum() == sum(c.reward[14] == 0 for c in wholes)
    shown = episodes_of(parts, "prior")
    records = shown.records(0, np.flatnonzero(shown.has_records(0, successful=True)))
    assert records.outcome.tolist() == [1] * 20
    assert np.allclose(records.choice, records.next_state[:, :2], atol=1e-3)


def scripted_episode(env, **reset):
    seen, steps, ended = env.reset(**reset)[0], 0, False
    while not ended:
        *_, ended, info = env.step(env.scripted_action())
        steps += 1
    return seen, steps, info


def test_the_latch_shuts_on_most_default_subgoals():
    env = Chained(Latch())
    outcomes = np.array(
        [[*scripted_episode(env, seed=s)[2]["outcomes"].values()] for s in range(300)]
    )
    assert outcomes.mean(axis=0) == approx([1, 1 / 3], abs=0.07)
    for own, options, clock in (env, {"subtask": 1}, 15), (Chained(Latch(), ["enter"]), None, 0):
        seen, steps, info = scripted_episode(own, seed=0, options=options)
        assert (steps, info["success"], seen["progress"][0]) == (10, True, clock)
        assert seen["observation"][0] == close(0) and seen["observation"][1] > 0.2


@pytest.mark.parametrize(
    ("name", "steps"), [*zip([*catalog.CHAINS][1:], (40, 100, 100, 150), strict=True)]
)
def test_each_script_does_its_task_whole_and_in_parts(name, steps):
    with load_task(TaskSettings(name)).make_environment() as environment:
        _, taken, info = scripted_episode(environment.raw, seed=0)
        assert taken == steps == environment.episode_steps and all(info["outcomes"].values())
        assert scripted_episode(environment.raw, options={"subtask": 2})[2]["success"]


def test_a_goal_needs_its_flags_and_only_its_tested_positions():
    subtask, goal = Subtask("hold", 2, 0.5, flags=(1,), tested=(1,)), array([0, 0, 1])
    assert subtask.reached(array([[9, 0.5, 1], [0, 0.6, 1], [0, 0, 0]]), goal).tolist() == [1, 0, 0]


def test_a_missing_simulator_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "surrol.gym", None)
    with pytest.raises(InputError, match="not on PyPI"):
        load_task(TaskSettings("surrol/match-board"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subtasks": [("a", 2)]}, "acme_explore.Subtask"),
        ({"subtasks": [Subtask("a", 2, 1)] * 2}, "name of its own"),
        ({"subtasks": [Subtask("<b>", 2, 1)]}, "name of its own"),
        ({"subtasks": [Subtask("a", 1, 1)]}, "at least 2 steps"),
        ({"subtasks": [Subtask("a", 2, 1, flags=(1,))]}, r"sizes \(2, 1, 2\)"),
        ({"subtasks": [Subtask("a", 2, 1, fixed=(2,))]}, "indices below 2"),
        ({"can_begin": lambda self, index: False}, "did not reach the start of enter in 100"),
    ],
)
def test_a_simulator_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Chained(type("Mine", (Latch,), changes)()).reset(options={"subtask": 1})


SKILL, SIL = {"method": "dex"}, {"sc_agent": "sac_sil"}
# Another value, and the settings under which it counts.
OPTIONS = {
    "sl_agent": ("ddpgbc", {}),
    "goal_radius": (0.5, SKILL | {"env": "toys:Reach", "max_episode_steps": 10}),
    "hidden_dims": ([3], SKILL),
    "sampler_type": ("her_seq", {"method": "ddpgbc"}),
    **dict.fromkeys(("batch_size", "n_seed_steps", "workers", "update_epoch"), (7, SKILL)),
    **dict.fromkeys(("reward_scale", "sampler_k", "aux_weight", "p_dist", "k"), (3, SKILL)),
    **dict.fromkeys(("discount", "actor_lr", "critic_lr", "soft_target_tau"), (0.3, SKILL)),
    **dict.fromkeys(("noise_eps", "norm_eps"), (0.3, SKILL)),
    **dict.fromkeys(("skill_steps", "sc_update_epoch"), (7, {})),
    **dict.fromkeys(("update_sl_agent", "normalize"), (True, {})),
    **dict.fromkeys(("raw_env_reward", "use_demo_buffer"), (False, {})),
    **dict.fromkeys(("sc_actor_lr", "sc_critic_lr", "sc_soft_target_tau"), (0.3, {})),
    **dict.fromkeys(("init_temperature", "temp_lr"), (0.3, {})),
    **dict.fromkeys(("lam", "n_action_samples", "policy_delay"), (3, SIL)),
    "sc_agent": ("awac", {}),
    "sc_noise_eps": (0.3, {"sc_agent": "ddpg"}),
}


def test_every_option_is_tested():
    keys = {field.name for field in dataclasses.fields(ViskillSettings)}
    assert keys - OPTIONS.keys() == {"skills", "ckpt_episode"}  # Whole runs test these.


@functools.cache
def fingerprint(text):
    own = {"hidden_dims": [4], "prior_steps": 50} | json.loads(text)
    return (Workbench(CHAIN, **own).act(1) if "method" in own else chaining(1, **own)).fingerprint()


@pytest.mark.slow
@pytest.mark.parametrize("key", OPTIONS)
def test_no_option_is_ignored(key):
    value, under = OPTIONS[key]
    assert fingerprint(json.dumps(under)) != fingerprint(json.dumps(under | {key: value}))


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"env": "toys:Reach"}, "two or more subtasks"),
        ({"subtasks": ["enter"]}, "two or more subtasks"),
        ({"subtasks": ["enter", "approach"]}, "some of approach, enter: in that order"),
        (SKILL | {"env": "toys:Reach", "subtasks": ["a"]}, "has no subtasks"),
        (SKILL | {"env": "Pendulum-v1"}, "has no goals"),
        (SKILL | {"env": "toys:Grid", "max_episode_steps": 10}, "must be continuous"),
        (SKILL | {"env": "toys:Reach"}, "Set max_episode_steps"),
        ({"max_episode_steps": 20}, "switch on the clock"),
        ({"goal_radius": 1}, "its own threshold"),
        ({"reward_shift": 1}, "their own rewards"),
        ({"sampler_type": "her"}, "next action"),
        ({"k": 65}, "more than batch_size"),
        ({"p_dist": 0}, "no norm"),
        ({"ckpt_episode": "best"}, "Add skills="),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(own, message):
    with pytest.raises(InputError, match=message):
        experiment_of(CHAIN, **own).agent_spec  # noqa: B018
