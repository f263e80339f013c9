"""Distributed ExPLORe: reinforcement learning on sparse rewards, from unlabeled prior data."""

import importlib
from typing import Any

# Imported on first use, so that `--help` and `load_policy` never wait for JAX or TensorFlow.
_MODULE_OF = {
    "Chained": "envs.chained",
    "InputError": "errors",
    "RunFailed": "errors",
    "RunInterrupted": "errors",
    "Subtask": "envs.chain",
    "bench": "benchmarks.suite",
    "doctor": "runtime.doctor",
    "evaluate": "runtime.trained",
    "export": "runtime.trained",
    "export_data": "runtime.datasets.recorded",
    "finetune": "runtime.finetune",
    "firewall": "runtime.cluster.firewall",
    "generate_data": "runtime.datasets.recorded",
    "import_data": "runtime.datasets.stored",
    "inspect_data": "runtime.datasets.stored",
    "launch": "runtime.cluster.launching",
    "load_policy": "exported_policy",
    "node": "runtime.cluster.node",
    "presets": "config.sources",
    "relabel_data": "runtime.datasets.relabeled",
    "studies": "config.studies",
    "sweep": "runtime.sweeps.sweep",
    "train": "runtime.train",
    "train_seeds": "runtime.train_seeds",
    "write_report": "runtime.reporting",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
