"""The benchmarks of `acme-explore bench`."""

from acme_explore.runtime.system.native import load_libpython

load_libpython()  # The baselines import Acme and Reverb, which cannot be imported without it.
