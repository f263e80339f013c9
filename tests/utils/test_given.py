"""Names for Python objects."""

from concurrent import futures

import pytest

from acme_explore import InputError
from acme_explore.utils import given


def test_a_name_means_the_innermost_object_and_nothing_afterwards():
    with given.providing({"object:A": "outer"}):
        with given.providing({"object:A": "inner"}):
            assert given.environment_factory("object:A") == "inner"
        assert given.environment_factory("object:A") == "outer"
    with pytest.raises(InputError, match="was a Python object"):
        given.environment_factory("object:A")


def test_another_thread_finds_an_object_and_cannot_replace_it():
    with given.providing({"object:A": "mine"}), futures.ThreadPoolExecutor(1) as thread:
        assert thread.submit(given.environment_factory, "object:A").result() == "mine"
        with pytest.raises(InputError, match="another thread"):
            thread.submit(given.providing({"object:A": "theirs"}).__enter__).result()
