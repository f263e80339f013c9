"""The Launchpad program, its supervisor, and the transport over Reverb."""

from acme_explore.runtime.system.native import load_libpython

load_libpython()  # Launchpad and Reverb cannot be imported without it.
