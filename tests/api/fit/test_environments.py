"""Which environments reach other processes, and which objects can be copied."""

import functools
import importlib.util
import sys
import threading

import gymnasium
import numpy as np
import pytest
from toys import Corridor

from acme_explore import InputError
from acme_explore.api.fit.environments import name_environment

SHARED = Corridor()


class InOneSimulator(Corridor):
    """Keeps its state outside the object, as a client of a simulator's server does."""

    world = {}
    position = property(lambda self: self.world["x"], lambda self, x: self.world.update(x=x))


class Rebuilt(Corridor, gymnasium.utils.EzPickle):
    """Is copied by calling its constructor again, as MuJoCo's environments are."""

    gain = 1.0

    def __init__(self):
        Corridor.__init__(self)
        gymnasium.utils.EzPickle.__init__(self)

    def step(self, action):
        return super().step(self.gain * action)


class Unseeded(Corridor):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=int(np.random.default_rng().integers(2**31)))


def changed(env, **attributes):
    vars(env).update(attributes)
    return env


def local_class():
    class Inner(Corridor):
        pass

    return Inner


@pytest.mark.parametrize("launch", ["single", "local_mp"])
def test_what_can_be_imported_is_named_by_its_path(launch):
    assert name_environment(Corridor, {}, launch)[:2] == ("toys:Corridor", {})
    assert name_environment("Pendulum-v1", {}, launch)[:2] == ("Pendulum-v1", {})


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (lambda: Corridor(), "it is a lambda"),
        (Corridor(), "an object of type Corridor"),
        (functools.partial(Corridor), "an object of type partial"),
        (local_class(), "Inner is defined inside a function"),
    ],
)
def test_what_other_processes_cannot_reach_is_refused_with_the_reason(env, reason):
    with pytest.raises(InputError, match=f"launch='local_mp'.*{reason}.*launch='single'"):
        name_environment(env, {}, "local_mp")


@pytest.mark.parametrize("name", ["__main__", "loaded_by_path"])
def test_a_class_in_a_module_of_this_process_alone_is_not_named_by_path(
    name, tmp_path, monkeypatch
):
    (path := tmp_path / "cells.py").write_text("import toys\nclass Mine(toys.Corridor): pass")
    spec = importlib.util.spec_from_file_location(name, path)
    monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert name_environment(module.Mine, {})[:2] == ("object:Mine", {"object:Mine": module.Mine})
    with pytest.raises(InputError, match="Mine is defined in a notebook or a script"):
        name_environment(module.Mine, {}, "local_mt")


@pytest.mark.parametrize(
    "env", [SHARED, lambda: SHARED, lambda: gymnasium.Wrapper(SHARED), Rebuilt(), Unseeded()]
)
def test_one_object_gives_independent_environments(env):
    (factory,) = name_environment(env, {}).factories.values()
    training, evaluation = factory(), factory()
    start = training.reset()[0]
    training.step(np.ones(1))
    evaluation.reset()
    assert training.step(np.ones(1))[0] == pytest.approx(start + 0.5)


def test_copies_are_of_the_object_as_it_was_given():
    env = changed(Corridor(), colour="red")
    (factory,) = name_environment(env, {}).factories.values()
    env.colour = "blue"
    assert factory().colour == "red"


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (changed(Corridor(), lock=threading.Lock()), "cannot be copied.*lambda: MyEnv"),
        (InOneSimulator(), "acts differently.*lambda: MyEnv"),
        (changed(Rebuilt(), gain=0.5), "acts differently"),
        (lambda: None, "returned a value of type NoneType"),
        (lambda size: Corridor(), "failed with TypeError"),
        (42, "env is of type int"),
    ],
)
def test_what_cannot_give_two_environments_is_refused(env, message):
    with pytest.raises(InputError, match=message):
        name_environment(env, {})
