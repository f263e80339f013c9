"""The corridor, with more ways and places in which to misbehave."""

import contextlib
import ctypes
import os
import threading
import time

from toys import Corridor

from acme_explore.utils.seeds import derive_seed


class Misbehaving(Corridor):
    """Calls the function that `trouble` names, from step `at` on or once `file` exists.

    `place` is make, reset, step, close or evaluation. With `run_seed`, only that seed's actor is
    affected.
    """

    def __init__(self, trouble, place="step", at=None, file="", run_seed=None):
        super().__init__()
        self.make_trouble, self.place, self.at, self.file = TROUBLES[trouble], place, at, file
        self.run_seed, self.seeds = run_seed, set()
        self.misbehave("make")

    def reset(self, *, seed=None, options=None):
        self.seeds.add(seed)
        self.misbehave("reset")
        return super().reset(seed=seed)

    def step(self, action):
        observation, *rest = super().step(action)
        is_evaluating = derive_seed(0, "evaluation", 0) in self.seeds
        return observation + (self.misbehave("evaluation" if is_evaluating else "step") or 0), *rest

    def close(self):
        self.misbehave("close")

    def misbehave(self, place):
        is_due = (self.at and self.total_steps >= self.at) or os.path.exists(self.file)
        is_spared = self.run_seed and derive_seed(self.run_seed, "episode", 0) not in self.seeds
        return self.make_trouble() if place == self.place and is_due and not is_spared else None


def misbehaving(trouble, place="step", **when):
    """Returns the settings of a small run in which the environment misbehaves."""
    arguments = {"trouble": trouble, "place": place, **when}
    return {"method": "online", "env": "misbehaving:Misbehaving", "env_kwargs": arguments}


def sleep_for_ever():
    time.sleep(1e6)


def ignore_exceptions():
    while True:
        with contextlib.suppress(BaseException):
            sleep_for_ever()


def deadlock_in_native_code():
    mutex = ctypes.create_string_buffer(128)
    for _ in range(2):
        ctypes.CDLL(None).pthread_mutex_lock(mutex)


def join_an_endless_thread():
    thread = threading.Thread(target=sleep_for_ever, daemon=False)
    thread.start()
    while thread.is_alive():
        time.sleep(1)


def cave_in():
    raise ZeroDivisionError("the corridor caved in")


TROUBLES = {
    "sleep": sleep_for_ever,
    "ignore": ignore_exceptions,
    "deadlock": deadlock_in_native_code,
    "join": join_an_endless_thread,
    "raise": cave_in,
    "abort": os.abort,
    "nan": lambda: float("nan"),
}
