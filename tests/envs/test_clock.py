"""`Clock`, on a time that the tests control."""

import pytest

from acme_explore.envs import robot as module


class FakeTime:
    now, oversleep = 100.0, 0.0

    def monotonic(self):
        return self.now

    time = monotonic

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
        clock.note_observation()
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


def test_no_step_starts_once_a_stop_has_come_during_the_wait(time):
    clock = module.Clock(0.1)
    clock.must_stop = lambda: time.now > 101
    with pytest.raises(module.Stopped):
        run(time, clock, [0, 0])
    assert clock.steps == 1 and time.now < 101.1


def test_an_action_for_an_old_observation_is_not_sent(time):
    clock = module.Clock(10)
    run(time, clock, [0])
    time.now += 1.3
    with pytest.raises(module.StaleAction, match=r"1\.3 s old"):
        clock.wait()
    assert clock.steps == 1


def test_a_robot_that_usually_misses_its_period_stops_and_one_that_pauses_goes_on(time):
    run(time, module.Clock(10), [0.7, 0.09, 0.09] * 50)
    with pytest.raises(RuntimeError, match="steps at 5 Hz, and control_hz is 10"):
        run(time, module.Clock(10), [0.2] * 60)
