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
    "doctor": "api.doctor",
    "evaluate": "api.evaluate",
    "export": "api.evaluate",
    "export_data": "api.data.recorded",
    "finetune": "api.train",
    "firewall": "api.cluster",
    "generate_data": "api.data.recorded",
    "import_data": "api.data.stored",
    "inspect_data": "api.data.stored",
    "launch": "api.cluster",
    "load_policy": "exported_policy",
    "make_actor": "api.acme_agent",
    "make_adder": "api.acme_agent",
    "make_environment": "api.acme_agent",
    "make_learner": "api.acme_agent",
    "node": "api.cluster",
    "presets": "config.sources",
    "relabel_data": "api.data.relabeled",
    "studies": "config.studies",
    "sweep": "api.sweeps.sweep",
    "train": "api.train",
    "train_seeds": "api.train_seeds",
    "write_report": "api.report",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
