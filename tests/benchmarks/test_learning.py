from acme_explore.benchmarks import learning


def test_a_study_counts_a_run_that_is_never_held_as_its_whole_budget():
    study = learning.Study({"a": {}, "b": {}}, range(2), ("held_step",), lambda results: iter(()))
    results = {
        "a": {"held_step": [100, 300], "env_steps": [1000, 1000]},
        "b": {"held_step": [800, None], "env_steps": [1000, 1000]},
    }
    assert learning._table(study, results).endswith("| b | 1 | never |\n| b | mean | 900 |")
    assert list(learning._headlines(study, results)) == [
        "a minus b: held_step differs by -700 (standard error 141)"
    ]
