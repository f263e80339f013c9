"""The paths under which checkpoints store their arrays."""

from typing import Any, NamedTuple

from acme_explore.utils import trees


class State(NamedTuple):
    weights: Any
    count: Any


TREE = {"b": State([1, (2, ())], 3), "a": 4}


def test_paths_hold_keys_field_names_and_indices():
    assert list(trees.flatten_with_path(TREE)) == [
        (("a",), 4),
        (("b", "weights", 0), 1),
        (("b", "weights", 1, 0), 2),
        (("b", "count"), 3),
    ]


def test_mapping_keeps_types_and_order():
    mapped = trees.map_with_path(lambda path, leaf: 10 * leaf + len(path), TREE)
    assert repr(mapped) == repr({"b": State([13, (24, ())], 32), "a": 41})
