import pytest
from written_runs import evaluations, record

from acme_explore.report.page.outcomes import outcome
from acme_explore.report.page.records import Group


def said(status="finished", **methods):
    """Each method is given as its seeds' rates of success."""
    groups = [
        Group(label, [record(evaluations(rates), status) for rates in seeds])
        for label, seeds in methods.items()
    ]
    return outcome(groups)


@pytest.mark.parametrize(
    ("seeds", "claim", "is_good"),
    [
        ([[]], "There is no evaluation yet.", False),
        ([[0, 1, 1, 1]], "It worked: the agent holds the task from step 200.", True),
        ([[0, 1]], "The agent solved the task at step 200.", True),
        ([[1, 0]], "The agent solved the task at step 100, and did not hold it.", False),
        ([[0, 0.7]], "The agent did not solve the task.", False),
        ([[1, 1, 1]] * 2, "It worked: a holds the task in 2 of 2 seeds.", True),
        ([[1, 1, 1], [0, 0, 0]], "a holds the task in 1 of 2 seeds.", False),
        ([[0.5], [0]], "a solves the task in none of its seeds.", False),
    ],
)
def test_only_what_worked_is_said_to_have_worked(seeds, claim, is_good):
    found = said(a=seeds)
    assert (found.claim, found.is_good) == (claim, is_good)


@pytest.mark.parametrize(
    ("last", "episodes", "has_learned"),
    [(-50, 4, True), (-95, 4, False), (-150, 4, False), (-50, 1, False)],
)
def test_without_success_a_return_must_rise_by_more_than_chance(last, episodes, has_learned):
    rows = evaluations([None] * 2, return_std=10 * (episodes > 1), episodes=episodes)
    rows[0]["return"], rows[1]["return"] = -100, last
    assert outcome([Group("a", [record(rows)])]).is_good == has_learned


def test_a_longer_run_gains_nothing_in_a_comparison():
    found = said(long=[[0, 0.5, 1, 1, 1, 1]], short=[[0, 1]])
    assert found.claim == "short leads."
    assert "up to step 200 is 0.500, against 0.250 for long" in found.evidence


def test_runs_with_no_common_steps_are_ranked_by_their_last_evaluations():
    early, late = record(evaluations([0.6], every=1)), record(evaluations([1, 0.2]))
    found = outcome([Group("early", [early]), Group("late", [late])])
    assert "success in the last evaluation is 0.600, against 0.200 for late" in found.evidence


def test_a_lead_says_how_sure_it_is():
    assert "single seed" in said(a=[[1]], b=[[0], [0]]).evidence
    assert "overlap" in said(a=[[1], [0.2]], b=[[0.3], [0]]).evidence
    assert "Each of its seeds is ahead" in said(a=[[1], [0.4]], b=[[0.3], [0]]).evidence
    assert "No run has finished" in said("interrupted", a=[[1]], b=[[0]]).evidence
    assert said(a=[[0]], b=[[0]]).claim == said(a=[[1]], b=[[1]]).claim == "No method leads."


def test_a_failed_seed_is_left_out_and_said_to_be():
    runs = [record(evaluations([1, 1, 1]), status) for status in ("finished", "failed")]
    found = outcome([Group("a", runs)])
    assert found.evidence.endswith("This counts the 1 of 2 runs that have finished.")
    assert not found.is_good and "It worked" not in found.claim
