"""`Clock`, on a time that the tests control."""

import pytest

from acme_explore.envs import clock as module


class FakeTime:
    now, oversleep = 100.0, 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + self.oversleep


@pytest.fixture
def time(monkeypatch):
    monkeypatch.setattr(module, "time", fake := FakeTime())
    return fake


def run(time, clock, durations):
    """Takes a step of each duration. Returns when each started, and how late."""
    starts, lateness = [], []
    for duration in durations:
        clock.wait()
        starts.append(round(time.now - 100, 6))
        lateness.append(round(clock.lateness, 6))
        time.now += duration
    return starts, lateness


def test_steps_start_a_period_apart_whatever_they_take(time):
    assert run(time, module.Clock(10), [0.01, 0.09, 0, 0]) == ([0, 0.1, 0.2, 0.3], [0] * 4)


def test_oversleeping_does_not_add_up(time):
    time.oversleep = 0.002
    assert run(time, module.Clock(10), [0] * 3) == ([0.002, 0.102, 0.202], [0.002] * 3)


def test_a_slow_step_is_not_followed_by_a_burst(time):
    assert run(time, module.Clock(10), [0.35, 0, 0]) == ([0, 0.35, 0.45], [0, 0.25, 0])


def test_a_slow_reset_makes_no_step_late_and_a_quick_one_keeps_the_beat(time):
    clock = module.Clock(10)
    run(time, clock, [0])
    clock.begin_episode()
    assert run(time, clock, [5.0]) == ([0.1], [0])
    clock.begin_episode()
    assert run(time, clock, [0, 0]) == ([5.1, 5.2], [0, 0])
