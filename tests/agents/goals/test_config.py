"""The parsing of the setting `her`."""

import pytest
from goal_helpers import close

from acme_explore.agents.goals.config import relabel_probabilities


@pytest.mark.parametrize(
    ("her", "probabilities"),
    [
        ("rfaab_1_4_3_1_1", (0.1, 0.4, 0.3, 0.1, 0.1)),
        ("futureactual_2_2", (0.2, 0.4, 0.4, 0, 0)),
        ("future_4", (0.2, 0.8, 0, 0, 0)),
        ("futureachieved_1_2", (0.25, 0.25, 0, 0.5, 0)),
        ("rfaa_0_1_1_2", (0, 0.25, 0.25, 0.5, 0)),
    ],
)
def test_relabel_ratios_become_probabilities(her, probabilities):
    assert relabel_probabilities(her) == close(probabilities)
