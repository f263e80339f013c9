"""The adaptive Q-value cutoff, against worked numbers."""

from goal_helpers import close

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.cutoff import Cutoff, cutoff_floor


def test_the_cutoff_follows_success():
    assert (cutoff_floor(0.98, 50), cutoff_floor(0.99, 500)) == close((-27.714980, -98.204945))
    assert (cutoff_floor(1, 50), cutoff_floor(0.999, 500)) == close((-40, -98.204945))
    cutoff, values = Cutoff(GoalSettings(), 50), []
    for successes in 8, 2:
        for episode in range(10):
            cutoff.add(episode < successes, lowest_value=-3.5)
        values.append(cutoff.value)
    assert values == [-3.5, -3]
