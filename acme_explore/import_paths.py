"""Loads a user's code by import path."""

import importlib
import os
import sys
from types import ModuleType

from acme_explore.errors import InputError


def import_user_module(name: str, *, setting: str) -> ModuleType:
    """Imports a module from the installed packages or the working directory."""
    if os.getcwd() not in sys.path:  # Launchpad's node processes look there too.
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise InputError(
            f"{setting}: importing '{name}' failed with {type(error).__name__}: {error}. "
            "The module must be installed, on PYTHONPATH or in the working directory."
        ) from error
