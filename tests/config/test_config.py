"""Settings from presets, files and `key=value` words, and the refusals of bad ones."""

import pytest

import acme_explore
from acme_explore.agents.registry import METHODS
from acme_explore.config import sources
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve


def configured(*words, source="pointmaze-large"):
    return resolve(sources.read_source(str(source)), sources.parse_overrides(words))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("explore", ("pred", 0.5, True, True, 0, 0)),
        ("naive", ("pred", 0.5, False, False, 0, 0)),
        ("naive_bc", ("pred", 0.5, False, False, 0.01, 0)),
        ("min_reward", ("min", 0.5, False, False, 0, 0)),
        ("oracle", ("gt", 0.5, False, False, 0, 0)),
        ("online", ("pred", 0, False, False, 0, 0)),
        ("online_rnd", ("pred", 0, False, True, 0, 0)),
        ("jsrl", ("pred", 0, False, False, 0, 0.9)),
    ],
)
def test_methods_are_the_papers_and_inherit_no_bonus(tmp_path, method, expected):
    complete = tmp_path / "config.yaml"
    complete.write_text(sources.to_yaml(configured().flat()))
    keys = ["offline_relabel_type", "offline_ratio", "use_rnd_offline", "use_rnd_online"]
    keys += ["bc_coeff", "bc_pretrain_rollin"]
    for source in "pointmaze-large", complete:
        agent = configured(f"method={method}", source=source).agent
        assert tuple(getattr(agent, key) for key in keys) == expected
        assert agent.tau == configured().agent.tau


def test_the_defaults_are_the_papers():
    agent = configured(source="pointmaze-large-paper").agent
    assert (agent.hidden_dims, agent.num_qs, agent.num_min_qs) == ((256, 256, 256), 10, 1)
    assert (agent.utd_ratio, agent.batch_size, agent.start_training) == (20, 256, 5000)
    assert (agent.discount, agent.tau, agent.learning_rate) == (0.99, 0.005, 3e-4)
    assert (agent.init_temperature, agent.coeff, agent.rnd_features) == (1, 1, 256)
    assert not agent.backup_entropy and not agent.use_rnd_online


@pytest.mark.parametrize("name", acme_explore.presets())
def test_every_preset_has_the_common_keys(name):
    assert sources.read_source(name).keys() >= {"seed", "max_steps", "env", "prior", "method"}
    family = name.partition("-")[0]
    other = {"fetch-operator": "oracle", "halfcheetah-cpu": "online"}.get(name, "explore")
    assert configured(source=name).run.method == (family if family in METHODS else other)


def test_another_method_keeps_what_it_shares_with_a_presets_own():
    assert configured("method=sunrise").agent.tau == configured().agent.tau
    assert configured("method=sunrise_explore").agent.coeff == configured().agent.coeff
    assert not configured("method=sunrise_explore", source="pointmaze-umaze").agent.use_rnd_online
    assert configured("method=mega").task.show_goal
    assert not configured("method=explore", source="omega-smallmaze").task.show_goal
    assert configured("method=mega", source="omega-smallmaze").agent.layers == (128, 128)


def test_values_read_as_typed():
    config = configured(
        "max_steps=3e5", "start_training=10_000", "labeler_start=None", "tau=1e-3", "goal=[7, 10]",
        "tensorboard=True", "prior=runs/#1: [old].h5", "env_kwargs.a.b=2", "env_kwargs.c=x",
    )  # fmt: skip
    assert (config.run.max_steps, config.run.tensorboard) == (300_000, True)
    assert (config.agent.start_training, config.agent.labeler_start) == (10_000, None)
    assert (config.agent.tau, config.task.goal) == (0.001, (7, 10))
    assert config.prior.prior == "runs/#1: [old].h5"
    assert config.task.env_kwargs == {"a": {"b": 2}, "c": "x"}
    assert configured("prior=[a b.h5, '#2.npz']").prior.sources == ("a b.h5", "#2.npz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_as_editors_save_them(tmp_path, encoding):
    path = tmp_path / "run.yaml"
    path.write_bytes(
        "# café\r\ntau: 1e-3\r\nmax_steps: 300_000\r\ntensorboard: yes\r\n".encode(encoding)
    )
    config = configured("method=explore", source=path)
    assert config.agent.tau == 0.001
    assert (config.run.max_steps, config.run.tensorboard) == (300_000, True)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("utd_raito=2", "Did you mean 'utd_ratio'"),
        ("method=explor", "Did you mean 'explore'"),
        ("method=toys:Corridor", "no Method"),
        ("offline_ratio=1.5", "less than or equal to 1"),
        ("offline_ratio=0.001", "rounds to no prior transition"),
        ("max_steps=0", "greater than or equal to 1"),
        ("max_steps=1.5", "valid integer"),
        ("seed=true", "should be a number"),
        ("seed=2020-01-01", "not datetime.date"),
        ("learning_rate=.nan", "finite"),
        ("labelers=node", "'nodes' or 'learner'"),
        ("goal=7,1", "square brackets"),
        ("goal=[7]", "too few"),
        ("goal=[7,", "not valid YAML"),
        ("hidden_dims=[64,0]", "each layer"),
        ("num_min_qs=3", "more than num_qs"),
        ("prior_frame={matrix: 1}", "unknown entry 'matrix'"),
        ("use_rnd_offline=false", "contradicts method=explore"),
        ("prior_weights=[1,0]", "above 0"),
        ("prior_region=left", "'right', 'bottom'"),
        ("seed", "not key=value"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(word, message):
    with pytest.raises(InputError, match=message):
        configured(word)


def test_a_bad_value_is_refused_before_auto_chooses():
    """A cluster's job would otherwise wait in a queue, and then fail."""
    with pytest.raises(InputError, match="utd_ratio=0 is not valid"):
        resolve({}, {"utd_ratio": 0})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "key: value"),
        ("seed=1", "key: value"),
        ("seed: 1\nseed: 2", "line 2.*duplicate"),
        ("seed: 1\n\ttau: 2", "line 2"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("a: " + "[" * 9 + "1" + "]" * 9, "nested more than 8"),
        ("a: " + "[" * 2000, "nested more than 8"),
        ("a: &a [*a]", "nested more than 8"),
        ("a: &a [" + "*a," * 50 + "]", "more than 100,000 values"),
        ("#" * 200_001, "too large"),
    ],
    ids=range(10),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        configured(source=tmp_path / "run.yaml")
