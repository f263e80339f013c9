"""Loads a user's code by import path."""

import contextlib
import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from acme_explore.errors import InputError

_config_folders: list[str] = []


def search_also(folder: str) -> None:
    """Makes `import_user_module` look in a config file's folder too. Nothing is imported yet."""
    if folder in _config_folders:
        _config_folders.remove(folder)
    _config_folders.append(folder)


def import_user_module(name: str, *, setting: str) -> ModuleType:
    """Imports a module from the installed packages, the working directory or a config's folder."""
    _extend_path()
    try:
        module = importlib.import_module(name)
    except Exception as error:
        raise InputError(
            f"{setting}: importing '{name}' failed with {type(error).__name__}: {error}. "
            "The module must be installed, on PYTHONPATH, in the working directory or beside the "
            "config file."
        ) from error
    _check_hides_none(name.partition(".")[0], setting)
    return module


def find_user_module(name: str) -> Path | None:
    """Returns the file of a top-level module, if it has one here, without importing it."""
    _extend_path()
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
        return Path(spec.origin) if spec and spec.has_location and spec.origin else None
    return None


def _extend_path() -> None:
    for folder in os.getcwd(), *_config_folders:
        if folder not in sys.path:  # Launchpad's node processes look there too.
            sys.path.append(folder)


def _check_hides_none(name: str, setting: str) -> None:
    """Refuses an imported module if the working directory or the config's folder has another.

    An installed copy of the same source is no other.
    """
    if not (file := getattr(sys.modules.get(name), "__file__", None)):
        return
    used, folders = Path(file).resolve(), (os.getcwd(), *_config_folders[-1:])
    forms = f"{name}.py", f"{name}/__init__.py"
    local = {Path(folder, form).resolve() for folder in folders for form in forms}
    for other in filter(Path.exists, sorted(local - {used})):
        if used in local or source_digest(used) != source_digest(other):
            raise InputError(
                f"{setting}: the module '{name}' could be {used} or {other}, and Python has "
                "imported the first. Rename or remove one of them."
            )


def source_digest(file: Path) -> str:
    """Hashes a module, or all the modules of the package whose `__init__.py` is given."""
    digest = hashlib.sha256()
    for each in sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]:
        with contextlib.suppress(OSError):  # Such as an editor's dangling link.
            digest.update(each.read_bytes())
    return digest.hexdigest()[:16]


def import_user_function(path: str, *, setting: str) -> Callable:
    """Returns the function that `module:function` names. Refusals name the key `setting`."""
    module, _, name = path.partition(":")
    function = getattr(import_user_module(module, setting=setting), name, None)
    if not callable(function):
        raise InputError(f"{setting}: '{module}' has no function '{name}'. Write module:function.")
    return function
