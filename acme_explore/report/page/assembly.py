"""Decides what a report holds: its sections, with their tables, charts and pictures."""

import collections
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib

from acme_explore.report.page import charts, curves, goals, labels, run_charts, style, tables
from acme_explore.report.page.pictures import Picture, Pictures
from acme_explore.report.page.records import Group, Record, by_task

_CURVES_CAPTION = (
    "Each line is the interquartile mean over {}, with a 95 % bootstrap interval. A dot marks a "
    "step at which each of its runs was measured, and all other values are interpolated. A line is "
    "dotted where some runs have not reached that step."
)
_GOALS_CAPTION = (
    "The achieved goals are 2,000 sampled from replay, and the latest 2,000. The pursued goals are "
    "the first goals of the latest 100 episodes. In a maze, the star marks the task's mean goal."
)


@dataclasses.dataclass
class Section:
    """The results on one task, or on a family of tasks."""

    title: str
    caption: str
    charts: list[charts.Chart]
    methods: tables.Table | None = None
    seeds: tables.Table | None = None
    mazes: list[Picture] = dataclasses.field(default_factory=list)
    goals: list[Picture] = dataclasses.field(default_factory=list)


class Report:
    """The report on some runs. The constructor draws each figure, then calls `on_picture`."""

    def __init__(
        self, runs: Sequence[Record], defaults: Mapping[str, Any], on_picture: Callable[[], None]
    ) -> None:
        self.runs, self.pictures = runs, Pictures(on_picture)
        self.tasks = by_task(runs, defaults)
        groups = [group for task_groups in self.tasks.values() for group in task_groups]
        self.colours = style.colours_for(group.label for group in groups)
        label_of = {run: label for label, members in groups for run in members}
        self.diagnosis, self.health = run_charts.diagnosis(label_of), run_charts.health(label_of)
        with matplotlib.rc_context(style.RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the text itself.
            self.sections = [*self._domains(), *(self._task(*pair) for pair in self.tasks.items())]
            self.pictures.add("health", curves.health(self.health, self.colours))

    def _domains(self) -> Iterator[Section]:
        """Yields a section for each family of tasks, with the methods that ran on all of them."""
        domains = collections.defaultdict(list)
        for groups in self.tasks.values():
            domains[groups[0].runs[0].settings["env"].partition("/")[0]].append(dict(groups))
        for domain, members in domains.items():
            shared = [label for label in members[0] if all(label in task for task in members)]
            if len(members) > 1 and shared:
                strata = {label: [task[label] for task in members] for label in shared}
                title = f"{domain}: all {len(members)} tasks"
                yield self._learning(title, strata, "tasks and seeds")

    def _task(self, title: str, groups: Sequence[Group]) -> Section:
        section = self._learning(title, {label: [runs] for label, runs in groups}, "seeds")
        section.methods, section.seeds = tables.methods(groups), tables.seeds(groups)
        first_seeds = {label: max(runs, key=lambda run: run.has_ended) for label, runs in groups}
        add = self.pictures.add
        for subset in _split_by_figure(first_seeds):
            heading = f"{title}: labels along a prior episode"
            add(f"episode {title}", labels.along_an_episode(heading, subset, self.colours))
        for label, run in first_seeds.items():
            heading = f"{label} on {title}, seed {run.settings['seed']}"
            figure = labels.on_the_maze(heading, run)
            section.mazes += add(f"maze {title} {label}", figure, heading, f"The run {run.name}.")
            figure = goals.over_time(heading, run)
            section.goals += add(f"goals {title} {label}", figure, heading, _GOALS_CAPTION)
        return section

    def _learning(self, title: str, strata: charts.Strata, over: str) -> Section:
        found = charts.learning(strata)
        drawn = {line.label: self.colours[line.label] for chart in found for line in chart.lines}
        for legend in _split_by_figure(drawn):
            self.pictures.add(f"learning {title}", curves.learning(title, found, legend))
        return Section(title, _CURVES_CAPTION.format(over), found)


def _split_by_figure(items: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields subsets that are small enough for a reader to tell their lines apart."""
    for start in range(0, len(items), style.MAX_LINES):
        yield dict(list(items.items())[start : start + style.MAX_LINES])
