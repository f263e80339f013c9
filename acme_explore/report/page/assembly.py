"""Puts figures and tables together into the page."""

import base64
import collections
import dataclasses
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from acme_explore.report.page import curves, goals, labels, style, tables
from acme_explore.report.page.records import Group, Record, by_task

GENERATOR = "acme-explore report"
_DOTS_PER_INCH = 120

_CURVES_CAPTION = (
    "Each line is the interquartile mean over {}, with a 95 % bootstrap interval. It is dotted "
    "where some runs have not reached that step. Each dot is one run's first success, and the bar "
    "is their interquartile mean, in which a run without a success counts as its number of steps."
)
_EPISODE_CAPTION = (
    "Each panel shows the latest labels of a method's first seed along one prior episode. That "
    "episode contains the sampled transition with the highest predicted reward."
)
_GOALS_CAPTION = (
    "The achieved goals are 2,000 sampled from replay, and the latest 2,000. The pursued goals are "
    "the first goals of the latest 100 episodes. In a maze, the star marks the task's mean goal."
)
_HEALTH_CAPTION = (
    "Each line is one run. Weight lag is the age of the policy that acted. Label age is the age of "
    "the models that labeled the prior transitions. Rates during warm-up may lie above the axes."
)


class Picture(NamedTuple):
    """A rendered figure. `name` is safe as a file name, and `files` holds its bytes by format."""

    name: str
    title: str
    caption: str
    files: dict[str, bytes]


@dataclasses.dataclass
class Section:
    title: str
    table: tables.Table | None = None
    pictures: list[Picture] = dataclasses.field(default_factory=list)
    mazes: list[Picture] = dataclasses.field(default_factory=list)
    goals: list[Picture] = dataclasses.field(default_factory=list)


class Report:
    """The report on some runs. The constructor draws each figure, then calls `on_picture`."""

    def __init__(
        self, runs: Sequence[Record], defaults: Mapping[str, Any], on_picture: Callable[[], None]
    ) -> None:
        self.pictures: list[Picture] = []
        self._runs, self._on_picture = runs, on_picture
        tasks = by_task(runs, defaults)
        groups = [group for task_groups in tasks.values() for group in task_groups]
        self._colours = style.colours_for(_labels_by_frequency(groups))
        with matplotlib.rc_context(style.RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the text itself.
            self._sections = [*self._domains(tasks), *(self._task(*pair) for pair in tasks.items())]
            figure = curves.health(groups, self._colours)
            health = self._save("health", "Health", _HEALTH_CAPTION, figure)
        self._sections.append(Section("Health of the system", pictures=health))
        self._sections.append(Section("Runs", tables.overview(runs)))
        self._sections.append(Section("Settings that differ", tables.settings(runs)))

    def html(self) -> bytes:
        loader = jinja2.PackageLoader(__package__, ".")
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
        template = environment.get_template("report.html")
        text = template.render(sections=self._sections, runs=self._runs, generator=GENERATOR)
        return text.encode(errors="replace")

    def _domains(self, tasks: Mapping[str, list[Group]]) -> Iterator[Section]:
        """Yields a section for each family of tasks, with the methods that ran on all of them."""
        domains = collections.defaultdict(list)
        for groups in tasks.values():
            domains[groups[0].runs[0].settings["env"].partition("/")[0]].append(dict(groups))
        for domain, members in domains.items():
            shared = [label for label in members[0] if all(label in task for task in members)]
            if len(members) > 1 and shared:
                title = f"{domain}: all {len(members)} tasks"
                strata = {label: [task[label] for task in members] for label in shared}
                yield Section(title, pictures=self._learning(title, strata, "tasks and seeds"))

    def _task(self, title: str, groups: Sequence[Group]) -> Section:
        section = Section(title, tables.results(groups))
        section.pictures = self._learning(title, {label: [runs] for label, runs in groups}, "seeds")
        first_seeds = {label: runs[0] for label, runs in groups}
        for subset in _split_by_figure(first_seeds):
            heading = f"{title}: labels along a prior episode"
            figure = labels.along_an_episode(heading, subset)
            section.pictures += self._save(f"episode {title}", heading, _EPISODE_CAPTION, figure)
        for label, run in first_seeds.items():
            heading = f"{label} on {title}, seed {run.settings['seed']}"
            figure = labels.on_the_maze(heading, run)
            section.mazes += self._save(f"maze {title} {label}", heading, run.name, figure)
            figure = goals.over_time(heading, run)
            section.goals += self._save(f"goals {title} {label}", heading, _GOALS_CAPTION, figure)
        return section

    def _learning(self, title: str, strata: curves.Strata, over: str) -> list[Picture]:
        pictures = []
        for subset in _split_by_figure(strata):
            is_distinct = len({self._colours[label] for label in subset}) == len(subset)
            colours = self._colours if is_distinct else style.colours_for(subset)
            figure = curves.learning(title, subset, colours)
            pictures += self._save(f"learning {title}", title, _CURVES_CAPTION.format(over), figure)
        return pictures

    def _save(self, name: str, title: str, caption: str, figure: Figure | None) -> list[Picture]:
        """Renders a figure, and returns a list of its picture, which is empty for None."""
        if figure is None:
            return []
        files = {}
        for kind in "png", "pdf":
            figure.savefig(content := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH)
            figure.set_layout_engine(None)  # The second format reuses the first one's layout.
            files[kind] = content.getvalue()
        slug = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", name.lower()))[:100]
        self.pictures.append(Picture(f"{len(self.pictures) + 1:02d}-{slug}", title, caption, files))
        self._on_picture()
        return self.pictures[-1:]


def _labels_by_frequency(groups: Sequence[Group]) -> list[str]:
    return [label for label, _ in collections.Counter(g.label for g in groups).most_common()]


def _split_by_figure(items: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields subsets that are small enough for each item to have its own colour."""
    for start in range(0, len(items), style.MAX_LINES):
        yield dict(list(items.items())[start : start + style.MAX_LINES])
