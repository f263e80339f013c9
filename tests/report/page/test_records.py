from written_runs import record

from acme_explore.report.page.records import by_task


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
    tasks = by_task(runs, defaults={"prior_share": 1.0})
    assert {t: {g.label: len(g.runs) for g in groups} for t, groups in tasks.items()} == {
        "maze goal=[7,1]": {"explore": 2, "explore prior_share=0.01": 1, "naive": 1},
        "maze goal=[7,4]": {"explore": 1},
    }


def test_presets_on_one_simulator_are_tasks_of_their_own():
    runs = [record(env="ant", method="naive", preset=n, prior=n) for n in ("play", "diverse")]
    labels = {task: [group.label for group in own] for task, own in by_task(runs, {}).items()}
    assert labels == {"ant preset=diverse": ["naive"], "ant preset=play": ["naive"]}


def test_two_runs_of_one_seed_are_never_pooled():
    runs = [record(name="a", status="failed"), record(name="b"), record(name="c", seed=1)]
    groups = {label: [run.name for run in own] for label, own, _ in by_task(runs, {})["maze"]}
    assert groups == {"explore": ["b", "c"], "explore (repeat 2)": ["a"]}
