"""Walks nested mappings, named tuples and lists of arrays, in processes that do not load JAX."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Path = tuple[Any, ...]


def flatten_with_path(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each leaf with its keys, field names or indices. Checkpoints store these paths."""
    children = _children(tree)
    if children is None:
        yield path, tree
    for key, child in (children or {}).items():
        yield from flatten_with_path(child, (*path, key))


def flatten(tree: Any) -> list[Any]:
    return [leaf for _, leaf in flatten_with_path(tree)]


def map_with_path(function: Callable[[Path, Any], Any], tree: Any, path: Path = ()) -> Any:
    """Returns a tree of the same types, with `function(path, leaf)` in place of each leaf."""
    children = _children(tree)
    if children is None:
        return function(path, tree)
    mapped = {key: map_with_path(function, child, (*path, key)) for key, child in children.items()}
    if hasattr(tree, "_fields"):
        return type(tree)(**mapped)
    if isinstance(tree, Mapping):
        return type(tree)({key: mapped[key] for key in tree})  # type: ignore[call-arg]
    return type(tree)(mapped.values())


def _children(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, Mapping):
        return {key: tree[key] for key in sorted(tree)}
    if isinstance(tree, tuple | list):
        return dict(zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True))
    return None
