"""The check that no result has changed covers every method, and sees a small change."""

import checksums
import pytest

from acme_explore.agents.registry import METHODS


def test_every_method_has_a_case():
    covered = {case["method"] for case in checksums.read_cases().values()}
    assert covered >= set(METHODS) - {"auto"}  # It only chooses among the others.


@pytest.mark.runs
def test_the_sums_repeat_and_change_with_the_seed_or_the_learning_rate(tmp_path):
    def sums(name, **changes):
        return checksums.train(checksums.read_cases()["online"] | changes, tmp_path / name)

    first = sums("first")
    assert not list(checksums.differences(first, sums("again")))
    for name, value in ("seed", 1), ("learning_rate", 3.001e-4):
        found = list(checksums.differences(first, sums(name, **{name: value})))
        assert "experience.chunks differs" in found and any(
            "|params|" in each and each.endswith("differs") for each in found
        )
