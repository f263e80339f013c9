"""The benchmarks of `acme-explore bench`, and longer measurements that run with `python -m`."""

from acme_explore.runtime.system.native import load_libpython

load_libpython()  # The baselines import Acme and Reverb, which cannot be imported without it.
