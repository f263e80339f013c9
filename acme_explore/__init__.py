"""Distributed ExPLORe: reinforcement learning on sparse rewards, from unlabeled prior data.

`fit` trains on your own environment and data, and `train` runs a preset or a config file.
"""

import importlib as _importlib
import typing as _typing

# Imported on first use, so that `--help` and `load_policy` never wait for JAX or TensorFlow.
_MODULE_OF = {
    "Chained": "envs.chained",
    "InputError": "errors",
    "Run": "api.fit.run",
    "RunFailed": "errors",
    "RunInterrupted": "errors",
    "Subtask": "envs.chain",
    "bench": "benchmarks.suite",
    "doctor": "api.doctor",
    "evaluate": "api.evaluate",
    "export": "api.evaluate",
    "export_data": "api.data.recorded",
    "finetune": "api.finetune",
    "firewall": "api.cluster",
    "fit": "api.fit.fitting",
    "generate_data": "api.data.recorded",
    "import_data": "api.data.stored",
    "inspect_data": "api.data.stored",
    "launch": "api.cluster",
    "load_policy": "exported_policy",
    "load_run": "api.fit.run",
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
    "train_classifier": "api.classifier",
    "train_seeds": "api.train_seeds",
    "write_report": "api.report",
}

if _typing.TYPE_CHECKING:  # Editors and type checkers read these, and run nothing.
    from acme_explore.api.acme_agent import make_actor as make_actor
    from acme_explore.api.acme_agent import make_adder as make_adder
    from acme_explore.api.acme_agent import make_environment as make_environment
    from acme_explore.api.acme_agent import make_learner as make_learner
    from acme_explore.api.classifier import train_classifier as train_classifier
    from acme_explore.api.cluster import firewall as firewall
    from acme_explore.api.cluster import launch as launch
    from acme_explore.api.cluster import node as node
    from acme_explore.api.data.recorded import export_data as export_data
    from acme_explore.api.data.recorded import generate_data as generate_data
    from acme_explore.api.data.relabeled import relabel_data as relabel_data
    from acme_explore.api.data.stored import import_data as import_data
    from acme_explore.api.data.stored import inspect_data as inspect_data
    from acme_explore.api.doctor import doctor as doctor
    from acme_explore.api.evaluate import evaluate as evaluate
    from acme_explore.api.evaluate import export as export
    from acme_explore.api.finetune import finetune as finetune
    from acme_explore.api.fit.fitting import fit as fit
    from acme_explore.api.fit.run import Run as Run
    from acme_explore.api.fit.run import load_run as load_run
    from acme_explore.api.report import write_report as write_report
    from acme_explore.api.sweeps.sweep import sweep as sweep
    from acme_explore.api.train import train as train
    from acme_explore.api.train_seeds import train_seeds as train_seeds
    from acme_explore.benchmarks.suite import bench as bench
    from acme_explore.config.sources import presets as presets
    from acme_explore.config.studies import studies as studies
    from acme_explore.envs.chain import Subtask as Subtask
    from acme_explore.envs.chained import Chained as Chained
    from acme_explore.errors import InputError as InputError
    from acme_explore.errors import RunFailed as RunFailed
    from acme_explore.errors import RunInterrupted as RunInterrupted
    from acme_explore.exported_policy import load_policy as load_policy
else:
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
