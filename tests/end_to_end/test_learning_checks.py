"""Learning checks of the goal, SUNRISE, imitation and skill methods, and of interventions.

Finished runs are kept, so running the checks again trains only what is missing.
"""

import numpy as np
import pytest
from helpers import newest_checkpoint, rows, shared_file
from learning_runs import derived_data, trained

import acme_explore
from acme_explore.benchmarks.comparison import difference
from acme_explore.networks.numpy_policy import mean_action

pytestmark = [pytest.mark.learning, pytest.mark.timeout(4 * 3600)]


def runs_of(study, preset, method, seeds=3):
    """Returns each seed's summary, by its folder."""
    found = {
        path: run
        for path, run in trained(study).items()
        if path.name.startswith(preset) and run["method"] == method
    }
    assert len(found) == seeds
    return found


def test_omega_holds_the_small_maze_and_is_clearly_ahead_of_her():
    omega, her = (runs_of("goals-study", "omega-smallmaze", name) for name in ("omega", "her"))
    assert all(run["held_step"] and run["coverage"] == 1 for run in omega.values())
    finals = ([run["final_success"] for run in each.values()] for each in (omega, her))
    assert difference(*finals).clearly_above_zero


def test_her_solves_fetch_reach():
    runs = runs_of("goals-study", "her-fetch-reach", "her")
    assert all(run["final_success"] >= 0.9 for run in runs.values())


def test_sunrise_swings_up_the_pendulum():
    runs = runs_of("sunrise-study", "sunrise-pendulum", "sunrise", seeds=10)
    assert all(run["final_return"] > -300 for run in runs.values())


def three_seeds(preset, **settings):
    """Returns each seed's evaluations, by its folder."""
    found = {path: rows(path, "evaluation") for path in trained(preset, [0, 1, 2], **settings)}
    print(preset, [evaluations[-1] for evaluations in found.values()])
    return found


@pytest.mark.parametrize("method", ["bc", "bco", "gail", "gaifo"])
def test_each_imitates_the_script_in_the_grid(method):
    """Where both right and down lead towards the goal, the script goes right."""
    floor = np.pad(np.zeros((4, 4), int), 1, constant_values=1)
    floor[4, 4] = 2
    grids = np.array([floor] * 9)
    grids[(np.arange(9), *(1 + np.indices((3, 3)).reshape(2, -1)))] = 3
    for run, (*_, last) in three_seeds(f"{method}-minigrid").items():
        policy = newest_checkpoint(run).policy
        agreement = mean_action(policy, np.eye(4)[grids].reshape(9, -1))[:, 0].mean()
        accuracy = rows(run, "learner")[-1].get("inverse_accuracy", 1)
        print(f"agreement {agreement:.2f}, inverse accuracy {accuracy:.2f}")
        assert last["success"] >= 0.9 and last["episode_length"] <= 6
        assert agreement >= 0.8 and accuracy >= 0.8


@pytest.mark.parametrize("method", ["bc", "bco", "gail", "gaifo"])
def test_each_imitates_an_expert_on_the_pendulum(method):
    prior = shared_file("classic_control/expert_pendulum.npz")
    if method in ("bco", "gaifo"):
        arrays, prior = dict(np.load(prior)), derived_data("pendulum-without-actions.npz")
        del arrays["actions"]
        np.savez(prior, **arrays)
    runs = three_seeds(f"{method}-pendulum", prior=prior)
    assert all(evaluations[-1]["return"] >= -300 for evaluations in runs.values())


def test_each_imitates_a_running_cheetah_from_five_episodes():
    ((folder, expert),) = trained("halfcheetah-cpu", [100]).items()
    if not (prior := derived_data("halfcheetah")).exists():
        recording = {"policy": str(folder), "steps": 5000, "noise": 0.1, "workers": 1}
        acme_explore.generate_data("halfcheetah-cpu", out=prior, **recording)
    runs = trained("halfcheetah-study", prior=prior).values()
    imitators = [run for run in runs if run["method"] != "bc"]
    assert len(imitators) == 9
    assert all(run["final_return"] >= 0.8 * expert["final_return"] for run in imitators)


@pytest.mark.parametrize("method", ["bc", "bco"])
def test_cloning_balances_the_pole(method):
    prior = shared_file("classic_control/imitation_cartpole_final.npz")
    runs = three_seeds(f"{method}-cartpole", prior=prior)
    assert all(evaluations[-1]["return"] >= 450 for evaluations in runs.values())


def test_the_chain_opens_the_latch_and_is_clearly_ahead_of_default_subgoals():
    runs = three_seeds("viskill-latch").values()
    default = [next(row for row in evaluations if row["env_steps"] == 7500) for evaluations in runs]
    learned = [evaluations[-1]["success"] for evaluations in runs]
    print(default)
    assert all(min(row["skill_approach"], row["skill_enter"]) >= 0.9 for row in default)
    assert max(row["success"] for row in default) <= 0.5 and sorted(learned)[1] >= 0.8
    assert difference(learned, [row["success"] for row in default]).clearly_above_zero


def test_a_skill_picks_and_places_from_other_peoples_demonstrations():
    prior = shared_file("her_npz/data_fetch_random_250.npz")
    (run,) = trained("dex-fetch-pickplace", prior=prior).values()
    assert run["solved_step"]


def test_an_operator_makes_the_arm_learn_clearly_sooner_and_is_then_hardly_needed():
    runs = trained("operator-study")
    helped, alone = (
        {path: run for path, run in runs.items() if bool(run["intervention_share"]) == is_helped}
        for is_helped in (True, False)
    )
    held = (
        [run["held_step"] or run["env_steps"] for run in each.values()] for each in (helped, alone)
    )
    assert len(helped) == 3 and difference(*held).clearly_below_zero
    for path in helped:
        last = [row for row in rows(path, "episode") if row["env_steps"] > 16_000]
        lengths = [row["episode_length"] for row in last]
        assert np.average([row["intervention_share"] for row in last], weights=lengths) < 0.05
