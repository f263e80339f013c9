"""The presets: the papers' settings, and a few training steps of each."""

import re

import numpy as np
import pytest
from config_helpers import preset_settings
from helpers import ROOT, rows, shared_file

import acme_explore
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve

STATES = {
    "start_training": 5000,
    "labeler_start": None,
    "utd_ratio": 20,
    "batch_size": 256,
    "offline_ratio": 0.5,
    "hidden_dims": (256, 256, 256),
    "num_qs": 10,
    "num_min_qs": 2,
    "init_temperature": 1,
    "discount": 0.99,
    "tau": 0.005,
    "learning_rate": 3e-4,
    "rnd_features": 256,
    "coeff": 1,
    "rnd_learning_rate": None,
    "target_entropy": None,
    "use_rnd_offline": True,
    "use_rnd_online": False,
    "backup_entropy": False,
    "critic_residual": False,
    "critic_dropout": 0,
    "critic_weight_decay": 0,
    "reset_rm_every": None,
    "reward_shift": 0,
    "eval_every": 10_000,
    "eval_episodes": 10,
    "labelers": "learner",
    "use_icvf": False,
    "pixels": False,
}
ANT = STATES | {"max_steps": 300_000, "num_min_qs": 1, "bc_pretrain_steps": 5000}
ADROIT = STATES | {"max_steps": 1_000_000, "bc_pretrain_steps": 100_000, "prior_first": 0.9}
COG = STATES | {
    "pixels": True,
    "hidden_dims": (256, 256),
    "num_min_qs": 1,
    "utd_ratio": 1,
    "init_temperature": 0.1,
    "encoder_channels": (32, 64, 128, 256),
    "encoder_features": 50,
    "crop_padding": 4,
    "use_icvf": True,
    "icvf_steps": 75_000,
    "prior_first": 0.01,
    "max_steps": 500_000,
    "eval_every": 5000,
    "eval_episodes": 100,
    "bc_pretrain_steps": 100_000,
}
ANT_DATA = "umaze", "umaze-diverse", "medium-play", "medium-diverse", "large-play", "large-diverse"
PAPER = {
    **{
        f"antmaze-{name}": ANT
        | {"reward_shift": -1, "env": f"d4rl/antmaze-{name.partition('-')[0]}"}
        | {"prior": f"d4rl_antmaze_v2/{name}", "prior_cut": (10 if "medium" in name else 20, 10)}
        for name in ANT_DATA
    },
    **{name: ANT for name in acme_explore.presets() if name.startswith("ogbench")},
    "adroit-pen": ADROIT,
    "adroit-door": ADROIT,
    "adroit-relocate": ADROIT | {"reset_rm_every": 1000},
    **{f"cog-{name}": COG for name in ("pickplace", "closed-drawer", "blocked-drawer")},
}
FILES = {
    "antmaze-umaze": "d4rl/antmaze-umaze-v0.hdf5",
    "antmaze-medium": "d4rl/antmaze-medium-diverse-v0.hdf5",
    "antmaze-large": "d4rl/antmaze-large-play-v0.hdf5",
    "adroit-pen": "d4rl/pen-human-v0.hdf5",
    "adroit-relocate": "d4rl/relocate-human-v1.hdf5",
}


MEGA = {
    "gamma": 0.98,
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
    "layers": (512, 512, 512),
    "activ": "gelu",
    "batch_size": 2000,
    "optimize_every": 1,
    "replay_capacity": 1_000_000,
    "future_warm_up": 25_000,
    "target_network_update_frac": 0.05,
    "warm_up": 2500,
    "target_network_update_freq": 40,
    "initial_explore": 5000,
    "her": "rfaab_1_4_3_1_1",
    "action_l2_regularization": 0.1,
    "grad_value_clipping": 5,
    "action_noise": 0.1,
    "eexplore": 0.1,
    "go_eexplore": 0.1,
    "bandwidth": 0.1,
    "kde_samples": 10_000,
    "initial_cutoff": -3,
    "curiosity_beta": -3,
    "ag_curiosity": "minkde",
    "alg": "ddpg",
    "eval_at_start": True,
    "eval_episodes": 30,
    "eval_every": 5000,
}
SUNRISE = {
    "num_ensemble": 5,
    "ber_mean": 0.5,
    "temperature": 20,
    "temperature_act": 0,
    "tau": 0.005,
    "feedback_type": 1,
    "hidden_dims": (256, 256),
    "batch_size": 256,
    "learning_rate": 3e-4,
    "discount": 0.99,
    "start_training": 1000,
    "utd_ratio": 1,
    "backup_entropy": True,
}
VISKILL = {"hidden_dims": (256, 256, 256), "batch_size": 128, "discount": 0.99, "workers": 8}
VISKILL |= {"sl_agent": "dex", "update_epoch": 40, "aux_weight": 5, "k": 5, "actor_lr": 1e-3}
VISKILL |= {"sc_agent": "sac_sil", "sc_update_epoch": 20, "sc_actor_lr": 1e-4, "policy_delay": 30}
TOOLKIT = {"eps": 1e-5, "max_grad_norm": 0.5, "traj_batch_size": 128, "policy_hidden_dim": 64}
PPO = TOOLKIT | {"num_processes": 32, "num_steps": 128, "num_epochs": 4, "num_mini_batch": 4}
PPO |= {"gamma": 0.99, "gae_lambda": 0.95, "clip_param": 0.2, "entropy_coef": 0.01, "disc_lr": 1e-4}
OTHER_PAPERS = {
    "mega-pointmaze": MEGA
    | {"max_steps": 2_500_000, "first_visit_succ": True, "success_at": "any"},
    "mega-antmaze": MEGA
    | {"gamma": 0.99, "go_eexplore": 0.01, "optimize_every": 2, "max_episode_steps": 500}
    | {"success_at": "any"},
    "omega-fetch-pickplace": MEGA
    | {
        "her": "rfaab_1_5_2_1_1",
        "optimize_every": 4,
        "transition_to_dg": True,
        "success_at": "last",
    },
    **{f"sunrise-{task}": SUNRISE for task in ("cheetah", "walker2d", "hopper", "ant")},
    **{f"viskill-{name}": VISKILL for name in ("bipeg-transfer", "bipeg-board", "match-board")},
    "bco-halfcheetah": TOOLKIT | {"bco_expl_steps": 1000, "bco_inv_batch_size": 32, "lr": 1e-3},
    "gaifo-halfcheetah": PPO
    | {"use_proper_time_limits": False}
    | {"max_steps": 10_000_000, "reward_type": "airl", "lr": 1e-3},
    "gail-halfcheetah": PPO
    | {"max_steps": 5_000_000, "lr": 3e-4, "reward_type": "gail", "gail_reward_norm": True}
    | {"normalize_env": False, "use_proper_time_limits": False},
}
OF_OTHER_METHODS = [
    name for name in acme_explore.presets() if preset_settings(name)["method"] != "explore"
]
ARM = "fetch-operator"
IMITATING = [name for name in OF_OTHER_METHODS if name.startswith(("bc", "gai"))]
OF_AUTO = [name for name in OF_OTHER_METHODS if name.startswith("auto")]
WITH_SKILLS = [name for name in OF_OTHER_METHODS if name.startswith(("dex", "viskill"))]


@pytest.mark.parametrize(("name", "expected"), OTHER_PAPERS.items())
def test_presets_hold_the_other_papers_settings(name, expected):
    assert {key: preset_settings(name)[key] for key in expected} == expected


@pytest.mark.parametrize("name", PAPER)
def test_presets_hold_the_papers_settings(name):
    assert {key: preset_settings(name)[key] for key in PAPER[name]} == PAPER[name]
    roll_in = 0.5 if name.startswith(("adroit", "cog")) else 0.9
    assert preset_settings(name, method="jsrl")["bc_pretrain_rollin"] == roll_in
    assert preset_settings(name)["bc_pretrain_rollin"] == 0


@pytest.mark.parametrize("name", ["omega-smallmaze", "mega-pointmaze", "mega-antmaze"])
def test_every_goal_method_is_scored_alike_in_a_maze(name):
    for method in "her", "mega", "omega", "her_prior", "mega_prior", "omega_prior":
        assert preset_settings(name, method=method)["success_at"] == "any"


def test_settings_for_one_method_yield_to_overrides_and_are_checked():
    assert (
        preset_settings("adroit-pen", method="jsrl", bc_pretrain_rollin=1)["bc_pretrain_rollin"]
        == 1
    )
    for value, message in ({"jsr": {}}, "Did you mean 'jsrl'"), ({"jsrl": 1}, "maps methods"):
        with pytest.raises(InputError, match=message):
            resolve({"by_method": value}, {})


def test_the_table_of_the_original_options_names_real_settings():
    table = (ROOT / "docs/paper.md").read_text().partition("## Options")[2]
    ours = [line.split("|")[2] for line in table.splitlines() if line.startswith("| `")]
    keys = {key for cell in ours for key in re.findall(r"`([a-z_]+)[`=]", cell)}
    assert len(keys) > 30 and keys <= preset_settings("pendulum").keys()


def prior_for(name, folder):
    """Real data where there is any, and otherwise a file in the publisher's format."""
    if name.endswith("-cpu"):
        return preset_settings(name)["prior"]
    if name == "adroit-door":
        return [shared_file("minari/D4RL/door/human-v2"), shared_file("dapg/door-v0_demos.pickle")]
    if file := next((FILES[start] for start in FILES if name.startswith(start)), None):
        return shared_file(file)
    if name.startswith("cog"):
        seen = [
            {"image": np.full((48, 48, 3), step, np.uint8), "state": np.zeros(10)}
            for step in range(11)
        ]
        taken = {"actions": [np.zeros(8)] * 10, "rewards": [0.0] * 10, "terminals": [False] * 10}
        np.save(
            folder / "cog.npy",
            [{"observations": seen[:-1], "next_observations": seen[1:], **taken}] * 200,
        )
        return folder / "cog.npy"
    if name.startswith("ogbench"):
        size, actions = (29, 8) if "antmaze" in name else (2, 2)
        arrays = {"observations": np.zeros((50, size)), "actions": np.zeros((50, actions))}
        np.savez(folder / "maze.npz", **arrays, terminals=np.arange(50) % 25 == 24)
        return folder / "maze.npz"
    return preset_settings(name)["prior"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", sorted({*OF_OTHER_METHODS} - {*IMITATING, *WITH_SKILLS, *OF_AUTO, ARM})
)
def test_every_preset_of_the_other_methods_trains_and_evaluates(tmp_path, name):
    start = "start_training" if name.startswith(("sunrise", "halfcheetah")) else "warm_up"
    short = {"max_steps": 12, start: 8, "max_episode_steps": 4, "eval_episodes": 1}
    summary = acme_explore.train(name, short, out=tmp_path, launch="single")
    assert summary["critic_updates"] == 4 // preset_settings(name).get("optimize_every", 1)
    assert summary["final_return"] == acme_explore.evaluate(tmp_path)["return"]
    assert (summary["coverage"] is not None) == ("maze" in name)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(acme_explore.presets().keys() - OF_OTHER_METHODS))
def test_every_preset_trains_and_evaluates(tmp_path, name):
    """The networks are the preset's own. Only lengths are cut."""
    short = {"max_steps": 4, "start_training": 2, "labeler_start": 2, "icvf_steps": 1}
    short |= {"eval_episodes": 1, "prior_steps": 400}
    if name != "door-cpu":  # Its prior data needs the time to open the door.
        short["max_episode_steps"] = 5
    run = tmp_path / "run"
    summary = acme_explore.train(
        name, short | {"prior": prior_for(name, tmp_path)}, out=run, launch="single"
    )
    assert summary["critic_updates"] == 2 * preset_settings(name)["utd_ratio"]
    assert {"critic_loss", "reward_loss", "rnd_loss"} <= rows(run, "learner")[-1].keys()
    assert summary["final_return"] == acme_explore.evaluate(run)["return"]
    assert (summary["final_score"] is not None) == name.startswith(("adroit", "door", "cog"))
    assert (summary["coverage"] is not None) == ("maze" in name and name != "pixelmaze")


@pytest.mark.slow
@pytest.mark.parametrize("name", IMITATING)
def test_every_imitation_preset_trains_and_evaluates(tmp_path, name):
    (method, task), own = name.split("-"), preset_settings(name)
    files = {"cartpole": "imitation_cartpole_final.npz", "pendulum": "expert_pendulum.npz"}
    short = {"eval_episodes": 1, "max_episode_steps": 10, "prior_steps": 200}
    short["prior"] = own["prior"] or "random"
    if task in files:
        short |= {"prior": shared_file(f"classic_control/{files[task]}"), "prior_episodes": 2}
    if method == "bco":
        short |= {"bco_expl_steps": 64, "max_steps": 64}
    else:
        short |= {"max_steps": 1} if method == "bc" else {"num_steps": 4, "max_steps": 128}
    summary = acme_explore.train(name, short, out=tmp_path, launch="single")
    assert summary["critic_updates"] > 0
    assert summary["final_return"] == acme_explore.evaluate(tmp_path)["return"]


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_SKILLS)
def test_every_preset_with_skills_trains_and_evaluates(tmp_path, name):
    """SurRoL is a stand-in."""
    short = {"eval_episodes": 1, "workers": 1, "update_epoch": 1, "n_seed_steps": 0}
    if name.startswith("dex"):
        short |= {"prior": shared_file("her_npz/data_fetch_random_10.npz"), "max_steps": 101}
    else:
        short |= {"prior_steps": 150, "skill_steps": 200, "max_steps": 500, "sc_update_epoch": 1}
    summary = acme_explore.train(name, short, out=tmp_path, launch="single")
    assert summary["final_return"] == acme_explore.evaluate(tmp_path)["return"]
    logged = {key for row in rows(tmp_path, "learner") for key in row}
    assert "critic_loss" in logged and ("chain_q" in logged) == name.startswith("viskill")


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_AUTO)
def test_every_preset_of_auto_trains_and_evaluates(tmp_path, name):
    short = {"max_steps": 300, "eval_episodes": 1, "prior_steps": 400, "vae_steps": 5}
    if name == "auto-fetch":
        short["prior"] = shared_file("her_npz/data_fetch_random_10.npz")
    summary = acme_explore.train(name, short, out=tmp_path, launch="single")
    assert summary["critic_updates"] > 0
    assert summary["final_return"] == acme_explore.evaluate(tmp_path)["return"]


@pytest.mark.slow
def test_the_arms_preset_trains_with_its_operator(tmp_path):
    summary = acme_explore.train(ARM, {"max_steps": 250, "eval_episodes": 1}, out=tmp_path)
    assert summary["critic_updates"] == 50 and summary["intervention_share"] > 0
