"""`fit`'s prior data, defaults, callbacks and refusals, without training."""

import collections
import types

import numpy as np
import pytest
from toys import Corridor

import acme_explore
from acme_explore import InputError
from acme_explore.agents.registry import METHODS
from acme_explore.api.fit.callbacks import Callbacks, adapt_loggers
from acme_explore.api.fit.defaults import default_settings
from acme_explore.data.formats.objects import name_sources
from acme_explore.envs.task import load_task
from acme_explore.runtime.configure import resolve, settle
from acme_explore.runtime.system.interrupt import Interrupt

STEPS = np.arange(6.0)[:, None] / 10
FLAT = {"observations": STEPS, "actions": -STEPS, "timeouts": np.arange(6) % 3 == 2}
EPISODES = [{key: column[rows] for key, column in FLAT.items()} for rows in np.s_[:3, 3:]]
Steps = collections.namedtuple("Steps", list(FLAT))
EVALUATION = {"source": "evaluation", "env_steps": 10, "success": None, "return": -3.0}


@pytest.mark.parametrize(
    "prior",
    [
        FLAT,
        {key: column.tolist() for key, column in FLAT.items()},
        EPISODES,
        iter(EPISODES),
        np.array(EPISODES),
        [Steps(**episode) for episode in EPISODES],
        [FLAT],
        [FLAT | {"timeouts": np.arange(6) == 2}],
        [EPISODES],
    ],
)
def test_each_form_of_data_gives_the_same_episodes_at_each_reading(prior):
    (source,) = name_sources(prior)[1].values()
    for _ in range(2):
        read = [episode.columns["observation"].ravel().tolist() for episode in source.episodes()]
        assert read == [[0, 0.1, 0.2], [0.3, 0.4, 0.5]]


def test_sources_in_memory_and_on_disk_mix(tmp_path):
    names, in_memory = name_sources([FLAT, tmp_path, "random", EPISODES])
    assert names == ["object:prior_0", str(tmp_path), "random", "object:prior_3"]
    assert list(in_memory) == [names[0], names[3]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("steps", [{}, {"max_steps": 300}])
def test_the_defaults_are_valid_for_every_method(method, steps):
    overrides = {"method": method}
    if not METHODS[method].steps(resolve({}, overrides).agent):
        overrides |= steps
    run = resolve(default_settings(overrides), overrides).run
    assert run.eval_every <= run.max_steps


def test_the_defaults_follow_the_settings_that_are_given():
    def settings(**overrides):
        overrides["env"] = "toys:Corridor"
        config = resolve(default_settings(overrides), overrides)
        return settle(config, "single", load_task(config.task)).flat()

    for given, method, layers in [
        ({}, "online_rnd", (64, 64)),
        ({"prior": "random"}, "scout", (96, 96)),
        ({"prior": "random", "max_episode_steps": 20, "skills": "held"}, "supe_counts", (64, 64)),
        ({"prior": "random", "rnd_features": 8}, "explore", (64, 64)),
        ({"method": "dex"}, "dex", (256, 256, 256)),
    ]:
        assert (settings(**given)["method"], settings(**given)["hidden_dims"]) == (method, layers)
    assert settings(max_steps=500)["start_training"] == 100
    assert settings(start_training=3000)["labeler_start"] == 3000
    assert settings(max_steps=100_000)["eval_every"] == 5000


@pytest.mark.parametrize(
    ("answer", "stops"),
    [
        (True, True),
        (np.True_, True),
        (False, False),
        (None, False),
        (["a line"], False),
        (7, False),
    ],
)
def test_only_true_stops_a_run_and_every_callback_sees_that_evaluation(answer, stops):
    seen, interrupt = [], Interrupt()
    callbacks = Callbacks([lambda evaluation: answer, seen.append], interrupt)
    callbacks.write({"source": "episode", "env_steps": 5})
    callbacks.write(EVALUATION)
    assert seen == [{"env_steps": 10, "success": None, "return": -3.0}]
    assert callbacks.stopped == bool(interrupt.signal_number) == stops


def test_a_keyboard_interrupt_in_the_users_code_asks_the_run_to_save():
    def raising(evaluation):
        raise KeyboardInterrupt

    first, second = Interrupt(), Interrupt()
    (callbacks := Callbacks(raising, first)).write(EVALUATION)
    adapt_loggers(types.SimpleNamespace(write=raising), second)[0].write(EVALUATION)
    assert first.signal_number and second.signal_number and not callbacks.stopped


def test_acmes_csv_logger_gets_every_column_and_is_flushed(tmp_path):
    csv = pytest.importorskip("acme.utils.loggers.csv")
    with (tmp_path / "both.csv").open("a") as both, (tmp_path / "own.csv").open("a") as own:
        loggers = adapt_loggers(csv.CSVLogger(both), Interrupt())
        loggers += adapt_loggers({"episode": csv.CSVLogger(own)}, Interrupt())
        for logger in loggers:
            logger.write({"source": "episode", "env_steps": 5, "return": -5})
            logger.write({"source": "learner", "env_steps": 10, "loss": 0.5})
            logger.write(EVALUATION)
            logger.close()
        written = [(tmp_path / name).read_text().split() for name in ("both.csv", "own.csv")]
    assert written == [
        ["env_steps,learner/loss,return", "10,0.5,-3.0"],
        ["env_steps,return", "5,-5"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": None}, "No environment"),
        ({"max_step": 5}, "Did you mean 'max_steps'"),
        ({"max_steps": "many"}, "max_steps=.many. is not valid"),
        ({"settings": 3}, "settings must be"),
        ({"settings": "nonesuch.yaml"}, "neither a preset nor a file"),
        ({"env": Corridor(), "env_kwargs": {"trouble": "nan"}}, "already made"),
        ({"env_kwargs": 3}, "env_kwargs=3 is not valid"),
        ({"prior": STEPS}, "type ndarray. Give a dict of arrays"),
        ({"prior": (STEPS, STEPS, STEPS)}, "type ndarray. Give a dict of arrays"),
        ({"prior": []}, "no episodes"),
        ({"prior": {"observations": STEPS, "actions": STEPS}}, "where episodes end"),
        ({"prior": FLAT | {"actions": STEPS[1:]}}, "object:prior: `actions` has shape"),
        ({"prior": FLAT | {"actions": [[1], [1, 2]]}}, "`actions` must hold numbers"),
        ({"callbacks": ["stop"]}, "callbacks must be functions"),
        ({"logger": print}, "logger must be"),
        ({"logger": {"evaluator": None}}, "Did you mean 'evaluation'"),
        ({"resume": True}, "resume needs out"),
        ({"launch": "cloud"}, "Unknown launch type"),
    ],
)
def test_a_refusal_names_the_fix_and_leaves_no_folder(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        acme_explore.fit(**{"env": Corridor} | arguments)
    assert not list(tmp_path.iterdir())
