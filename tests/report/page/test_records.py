from acme_explore.report.page.records import Record, by_task


def test_runs_are_grouped_and_named_by_what_sets_them_apart():
    usual = {"env": "maze", "goal": [7, 1], "method": "explore", "prior_share": 1.0, "coeff": 5}
    changes = [
        {},
        {"max_steps": 9},
        {"prior_share": 0.01},
        {"method": "naive", "coeff": 1},
        {"goal": [7, 4]},
    ]
    runs = [
        Record("", usual | {"seed": n} | c, "", [], None, None, None) for n, c in enumerate(changes)
    ]
    tasks = by_task(runs, defaults={"prior_share": 1.0})
    assert {t: {g.label: len(g.runs) for g in groups} for t, groups in tasks.items()} == {
        "maze goal=[7,1]": {"explore": 2, "explore prior_share=0.01": 1, "naive": 1},
        "maze goal=[7,4]": {"explore": 1},
    }


def test_presets_on_one_simulator_are_tasks_of_their_own():
    shared = {"env": "ant", "method": "naive", "seed": 0}
    runs = [
        Record("", shared | {"preset": n, "prior": n}, "", [], None, None, None)
        for n in ("play", "diverse")
    ]
    labels = {task: [group.label for group in own] for task, own in by_task(runs, {}).items()}
    assert labels == {"ant preset=diverse": ["naive"], "ant preset=play": ["naive"]}
