import dataclasses

from written_runs import record

from acme_explore.report.page.records import by_task, is_benchmark, may_share_a_task


def test_runs_are_grouped_and_named_by_what_sets_them_apart():
    usual = {"goal": [7, 1], "prior_share": 1.0, "coeff": 5}
    changes = [
        {},
        {"max_steps": 9},
        {"prior_share": 0.01},
        {"method": "naive", "coeff": 1},
        {"goal": [7, 4]},
    ]
    runs = [record(seed=n, **usual | change) for n, change in enumerate(changes)]
    tasks = by_task(runs)
    assert {t: {g.label: len(g.runs) for g in groups} for t, groups in tasks.items()} == {
        "maze goal=[7,1]": {"explore": 2, "explore prior_share=0.01": 1, "naive": 1},
        "maze goal=[7,4]": {"explore": 1},
    }


def test_presets_on_one_simulator_are_tasks_of_their_own():
    runs = [record(env="ant", method="naive", preset=n, prior=n) for n in ("play", "diverse")]
    labels = {task: [group.label for group in own] for task, own in by_task(runs).items()}
    assert labels == {"ant preset=diverse": ["naive"], "ant preset=play": ["naive"]}


def test_two_runs_of_one_seed_are_never_pooled():
    runs = [record(name="a", status="failed"), record(name="b"), record(name="c", seed=1)]
    groups = {label: [run.name for run in own] for label, own, _ in by_task(runs)["maze"]}
    assert groups == {"explore": ["b", "c"], "explore (repeat 2)": ["a"]}


def names(runs):
    return {t: {g.label: len(g.runs) for g in own} for t, own in by_task(runs).items()}


def test_presets_with_the_same_task_and_data_share_a_chart():
    runs = [record(method=method, preset=method, prior="play") for method in ("naive", "supe")]
    assert names(runs) == {"maze": {"naive": 1, "supe": 1}}


def test_a_named_task_pools_an_object_with_an_id_but_never_other_settings():
    envs = "object:Reach", "object:Reach", "toys:Reach"
    runs = [record(env=env, seed=n, task_name="reach") for n, env in enumerate(envs)]
    assert names(runs) == {"reach": {"explore": 3}} and not may_share_a_task(runs)
    runs = [record(seed=n, task_name="reach", env_kwargs={"wind": bool(n)}) for n in (0, 1)]
    labels = "explore env_kwargs.wind=false", "explore env_kwargs.wind=true"
    assert names(runs) == {"reach": dict.fromkeys(labels, 1)}


def test_an_unnamed_object_joins_no_task_of_its_class_s_name():
    runs = [record(env="object:Reach", name="a"), record(task_name="Reach", seed=1)]
    assert list(names(runs)) == ["Reach", "Reach (run a)"] and may_share_a_task(runs)


def test_other_code_is_another_task_and_other_data_another_curve():
    changes = {}, {}, {"data": "new"}, {"code": ("edited",)}
    runs = [dataclasses.replace(record(seed=n), **each) for n, each in enumerate(changes)]
    assert may_share_a_task(runs)
    assert names(runs) == {
        "maze (version 1)": {"explore (data 1)": 2, "explore (data 2)": 1},
        "maze (version 2)": {"explore": 1},
    }


def test_a_name_keeps_only_the_settings_that_tell_runs_apart():
    usual = {"tau": 0.005, "discount": 0.99, "num_qs": 10, "batch_size": 256}
    runs = [record(**usual), record(**dict.fromkeys(usual, 1))]
    assert names(runs) == {"maze": {"explore": 1, "explore tau=1 (+3 settings)": 1}}


def test_a_name_leaves_out_its_own_method_s_defaults():
    runs = [record(method="supe", coeff=coeff) for coeff in (8.0, 1.0)]
    assert names(runs) == {"maze": {"supe": 1, "supe coeff=1.0": 1}}


def test_the_runs_of_auto_are_named_by_its_choice():
    chosen = [dataclasses.replace(record(seed=n), chosen_because="of images") for n in (0, 1)]
    assert names([*chosen, record(seed=2)]) == {"maze": {"auto (explore)": 2, "explore": 1}}


def test_only_presets_own_tasks_are_averaged():
    assert is_benchmark([record(preset="large", goal=[7, n]) for n in (1, 4)])
    assert not is_benchmark([record(preset="large", env_kwargs={"wind": n}) for n in (1, 4)])
    assert not is_benchmark([record(goal=[7, n]) for n in (1, 4)])
