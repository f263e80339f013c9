from acme_explore.benchmarks import learner
from acme_explore.replay.buffer import TransitionLayout


def test_useful_flop_against_a_worked_count():
    size = learner.PAPER._replace(layout=TransitionLayout(1, 1)).changed(
        hidden_dims=(3,), num_qs=2, num_min_qs=1, utd_ratio=1, batch_size=2, offline_ratio=0.5,
        rnd_features=1,
    )  # fmt: skip
    # Forward, every network is 18. Trained, the policy is 48 and the others are 42.
    critics, actor = 2 * (18 + 18 + 2 * 42), 2 * (48 + 2 * 2 * 18)
    assert learner.useful_flop(size) == critics + actor + 4 * 18 + 2 * 2 * 42 + (18 + 42)
