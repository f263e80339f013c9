from pytest import approx

from acme_explore.runtime.storage.samples import LABELS, read_samples


def test_a_run_records_its_labels_along_the_episode_that_reaches_the_goal(finished_run):
    samples = read_samples(finished_run, LABELS)
    assert list(samples) == [0, 200, 400, 600]
    assert samples[600]["bonus"].mean() < samples[0]["bonus"].mean() / 2
    assert samples[600]["episode_reward"].max() == approx(samples[600]["reward"].max(), abs=1e-5)
    assert samples[600]["episode_reward"][0] == approx(-1, abs=0.2)
