"""Keeps the user's key, and the values of `env_kwargs`, from other people.

An environment's arguments may hold a password, so only their names leave the run folder.
"""

import contextlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acme_explore.errors import InputError
from acme_explore.utils.files import digest_of

HIDDEN = "(hidden)"
_KEY_BYTES = 32
_MIN_SCRUBBED = 4  # A shorter value would match ordinary words and numbers.


def without_values(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments with their values hidden."""
    return {name: value if is_public(value) else HIDDEN for name, value in env_kwargs.items()}


def is_public(value: Any) -> bool:
    """Returns whether an argument's value may be shown. True, false and null hold no secret."""
    return value is None or isinstance(value, bool)


def is_argument(key: str) -> bool:
    """Returns whether an override sets `env_kwargs`, or one of its entries."""
    return key.partition(".")[0] == "env_kwargs"


def changed_arguments(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Returns the names, as overrides spell them, of the arguments that differ."""
    return [f"env_kwargs.{k}" for k in {**old, **new} if old.get(k, ...) != new.get(k, ...)]


def scrubbed(text: str, env_kwargs: Mapping[str, Any]) -> str:
    """Returns a message or a log with the arguments' values hidden, also where it quotes them."""
    values = (value for value in _leaves(env_kwargs) if len(value) >= _MIN_SCRUBBED)
    forms = {form for v in values for form in (v, repr(v)[1:-1], json.dumps(v)[1:-1])}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, HIDDEN)
    return text


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif not is_public(value):
        yield str(value)


def key_file() -> Path:
    folder = os.environ.get("ACME_EXPLORE_SECRETS") or os.path.expanduser("~/.acme_explore")
    return Path(folder, "key").absolute()


def user_key() -> bytes:
    """Returns the key from which each run's key is derived. Its first use makes it."""
    path = key_file()
    _create(path, f"{secrets.token_hex(_KEY_BYTES)}\n")
    try:
        key, mode = path.read_bytes().strip(), path.stat().st_mode
    except OSError as error:
        raise _unusable(path, error) from error
    if os.name == "posix" and mode & 0o077:
        raise InputError(f"Other users may read or change the key. Run: chmod 600 {path}")
    if not re.fullmatch(rb"[0-9a-f]{%d}" % (2 * _KEY_BYTES), key):
        raise InputError(f"{path} holds no key. Copy it again, or remove it to get a new one.")
    return bytes.fromhex(key.decode())


def write_private(text: str) -> Path:
    """Stores text that a later command needs and no command line may show. Returns the file."""
    # Process lists show the name, and without the key it would confirm a guessed password.
    path = key_file().with_name("jobs") / digest_of([user_key().hex(), text])
    _create(path, text)
    return path


def _create(path: Path, text: str) -> None:
    """Writes a file that only this user can read, unless it exists."""
    if os.path.lexists(path):
        return
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent) as partial:
            partial.write(text)
            partial.flush()
            # Of two hosts that share this folder and start together, the first one's file stays.
            with contextlib.suppress(FileExistsError):
                os.link(partial.name, path)
    except OSError as error:
        raise _unusable(path, error) from error


def _unusable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot use {path}: {error.strerror}. Set ACME_EXPLORE_SECRETS to a folder of your own."
    )
