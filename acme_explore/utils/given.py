"""Lets the settings `env` and `prior`, which are text, name Python objects in this process."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from acme_explore.errors import InputError

PREFIX = "object:"

_lock = threading.Lock()
_providers: list[tuple[int, Mapping[str, Any]]] = []  # Each thread's id, with its objects.


def is_given(name: str) -> bool:
    return name.startswith(PREFIX)


@contextlib.contextmanager
def providing(objects: Mapping[str, Any]) -> Iterator[None]:
    """Gives each object its name, in all threads, for the length of the block."""
    provider = threading.get_ident(), objects
    with _lock:
        for thread, others in _providers:
            for name in objects.keys() & others.keys():
                if thread != provider[0] and objects[name] is not others[name]:
                    raise InputError(
                        f"A run in another thread is using '{name}'. Wait for it, or give each "
                        "run a process of its own."
                    )
        _providers.append(provider)
    try:
        yield
    finally:
        with _lock:
            _providers.remove(provider)


def environment_factory(name: str) -> Any:
    return _find(
        name,
        f"The environment '{name}' was a Python object given to `acme_explore.fit`, and a run "
        "folder holds no code. In Python, give it again: `load_run(folder, env)` to evaluate, or "
        "`fit(env, prior, out=folder, resume=True)` to train on. `eval` also takes --env "
        "module:factory.",
    )


def source(name: str) -> Any:
    return _find(
        name,
        f"The prior '{name}' was data in memory, given to `acme_explore.fit`. Give it again, as in "
        "`fit(env, prior, out=folder, resume=True)`, or set prior= to a file of the same data.",
    )


def _find(name: str, refusal: str) -> Any:
    for _, objects in reversed(list(_providers)):
        if name in objects:
            return objects[name]
    raise InputError(refusal)
