"""`Run`: a run folder, with what can be done with it."""

import functools
from pathlib import Path
from typing import Any

from acme_explore.api.evaluate import evaluate, export, policy_of
from acme_explore.api.fit.environments import (
    NamedEnvironment,
    is_environment,
    name_environment,
    name_robot,
)
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.report.display import show_page
from acme_explore.report.metrics import read_rows
from acme_explore.report.streams import LibraryOutput, in_notebook
from acme_explore.runtime.configure import RECORD_KEYS
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import given


class Run:
    """A trained agent and the record of its training. `fit` and `load_run` return one.

    It reads the run folder, `path`, which the commands `eval`, `export` and `report` take too.
    """

    def __init__(self, folder: RunFolder, environment: NamedEnvironment | None) -> None:
        self.path: Path = folder.path
        self._folder, self._environment = folder, environment

    def __repr__(self) -> str:
        summary = self.summary
        state = f", {summary['status']} at step {summary['env_steps']:,}" if summary else ""
        return f"<Run in {self.path}{state}>"

    @functools.cached_property
    def policy(self) -> ExportedPolicy:
        """A function from the environment's observation to its action, as `load_policy` returns.

        It is the newest policy as of the first use, or the one at which a callback stopped the run,
        unless that is clearly worse than the best. A line on standard error says which. With frame
        stacks or another kind of memory, call its `reset()` before each episode.
        """
        return policy_of(self.path, best=None)

    @functools.cached_property
    def best_policy(self) -> ExportedPolicy:
        """The policy with the best evaluation."""
        return policy_of(self.path, best=True)

    @functools.cached_property
    def newest_policy(self) -> ExportedPolicy:
        """The newest checkpoint's policy."""
        return policy_of(self.path, best=False)

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The rows of metrics.jsonl, each with its `source` and `env_steps`."""
        return read_rows(self._folder.metrics)

    @property
    def evaluations(self) -> list[dict[str, Any]]:
        """The learning curve: the rows of `metrics` whose source is `evaluation`."""
        rows = (row for row in self.metrics if row["source"] == "evaluation")
        return [row | {"success": row.get("success")} for row in rows]  # As callbacks see them.

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of summary.json. It is empty while the run trains, or if it was killed."""
        return self._folder.read_summary()

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting of the run, defaults included."""
        return {k: v for k, v in self._folder.read_config().items() if k not in RECORD_KEYS}

    def evaluate(
        self,
        episodes: int | None = None,
        *,
        seed: int | None = None,
        env: Any = None,
        video: str | Path | None = None,
        best: bool | None = None,
    ) -> dict[str, Any]:
        """Runs episodes, and returns their `success`, `return`, `return_std` and `episode_length`.

        Args:
          episodes: The number of episodes. By default the run's `eval_episodes`.
          seed: Seeds the episodes. By default they are those of the run's own evaluations.
          env: Another environment with the same spaces, in any form that `fit` takes.
          video: A new MP4 file in which to record the episodes.
          best: True evaluates `best_policy`, and False `newest_policy`. By default it is `policy`.
        """
        named = self._environment if env is None else _name_for(self.settings, env)
        name, factories = named[:2] if named else (None, {})
        with given.providing(factories):
            return evaluate(
                self.path, episodes=episodes, seed=seed, video=video, env=name, best=best
            )

    def export(self, out: str | Path, *, best: bool | None = None) -> Path:
        """Writes a policy to a new `.npz` or `.onnx` file. `best` is as for `evaluate`."""
        return export(self.path, out=out, best=best)

    def report(self, out: str | Path | None = None) -> Path:
        """Writes the HTML report, by default into the run folder, and returns its path.

        In a notebook it also shows the report.
        """
        from acme_explore.api.report import write_report

        page = write_report(self.path, out=out or self.path / "report.html")["page"]
        if in_notebook():
            show_page(page)
        return page


def load_run(path: str | Path, env: Any = None) -> Run:
    """Opens a run folder that `fit` or `train` wrote.

    Args:
      path: The run folder.
      env: The environment for `evaluate`. It is needed only if the run's was a Python object.

    Raises:
      InputError: The folder holds no run.
    """
    folder = RunFolder(path)
    settings = folder.read_config()
    return Run(folder, None if env is None else _name_for(settings, env))


def _name_for(settings: dict[str, Any], env: Any) -> NamedEnvironment:
    name = name_robot if settings.get("control_hz") else name_environment
    with LibraryOutput():
        return name(env, {} if is_environment(env) else settings["env_kwargs"])
