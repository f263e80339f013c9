"""The launcher for `local_mp`, `local_mt` and clusters: a Launchpad program over Reverb."""

from acme_explore.runtime.system.native import load_libpython

load_libpython()  # Launchpad and Reverb cannot be imported without it.
