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

_CURVES = (
    "Interquartile mean over {}, with a 95 % bootstrap interval. A line is dotted where some runs "
    "have not got that far. Each dot is one run's first success, and the bar is their "
    "interquartile mean, in which a run with none counts as all its steps."
)
_EPISODE = (
    "The newest labels of each method's first seed, along the prior episode that holds the sampled "
    "row with the highest predicted reward."
)
_GOALS = (
    "Achieved goals: 2,000 drawn from replay, and the newest 2,000. Pursued goals: those with "
    "which the newest 100 episodes began. In a maze, the star is the middle of the task's goals."
)
_HEALTH = (
    "One line for each run. Weight lag is the age of the policy that acted, and label age that of "
    "the models that labeled the prior rows. Rates during warm-up may lie above the axes."
)


class Picture(NamedTuple):
    """`name` is safe as a file's."""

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
    """Draws everything on construction. `on_picture` is called after each."""

    def __init__(
        self, runs: Sequence[Record], defaults: Mapping[str, Any], on_picture: Callable[[], None]
    ) -> None:
        self.pictures: list[Picture] = []
        self._runs, self._on_picture = runs, on_picture
        tasks = by_task(runs, defaults)
        groups = [group for own in tasks.values() for group in own]
        self._colours = style.colours_for(_in_order_of_use(groups))
        with matplotlib.rc_context(style.RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the text itself.
            self._sections = [*self._domains(tasks), *(self._task(*pair) for pair in tasks.items())]
            health = self._save("health", "Health", _HEALTH, curves.health(groups, self._colours))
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
        """Pools a family of tasks, for the methods that ran on all of them."""
        domains = collections.defaultdict(list)
        for groups in tasks.values():
            domains[groups[0].runs[0].settings["env"].partition("/")[0]].append(dict(groups))
        for domain, own in domains.items():
            shared = [label for label in own[0] if all(label in task for task in own)]
            if len(own) > 1 and shared:
                title = f"{domain}: all {len(own)} tasks"
                strata = {label: [task[label] for task in own] for label in shared}
                yield Section(title, pictures=self._learning(title, strata, "tasks and seeds"))

    def _task(self, title: str, groups: Sequence[Group]) -> Section:
        section = Section(title, tables.results(groups))
        section.pictures = self._learning(title, {label: [runs] for label, runs in groups}, "seeds")
        firsts = {label: runs[0] for label, runs in groups}
        for some in _a_few_at_a_time(firsts):
            heading = f"{title}: labels along a prior episode"
            figure = labels.along_an_episode(heading, some)
            section.pictures += self._save(f"episode {title}", heading, _EPISODE, figure)
        for label, run in firsts.items():
            heading = f"{label} on {title}, seed {run.settings['seed']}"
            figure = labels.on_the_maze(heading, run)
            section.mazes += self._save(f"maze {title} {label}", heading, run.name, figure)
            figure = goals.over_time(heading, run)
            section.goals += self._save(f"goals {title} {label}", heading, _GOALS, figure)
        return section

    def _learning(self, title: str, strata: curves.Strata, over: str) -> list[Picture]:
        pictures = []
        for some in _a_few_at_a_time(strata):
            is_distinct = len({self._colours[label] for label in some}) == len(some)
            figure = curves.learning(
                title, some, self._colours if is_distinct else style.colours_for(some)
            )
            pictures += self._save(f"learning {title}", title, _CURVES.format(over), figure)
        return pictures

    def _save(self, name: str, title: str, caption: str, figure: Figure | None) -> list[Picture]:
        if figure is None:
            return []
        files = {}
        for kind in "png", "pdf":
            figure.savefig(content := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH)
            figure.set_layout_engine(None)  # The first format has paid for the layout.
            files[kind] = content.getvalue()
        slug = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", name.lower()))[:100]
        self.pictures.append(Picture(f"{len(self.pictures) + 1:02d}-{slug}", title, caption, files))
        self._on_picture()
        return self.pictures[-1:]


def _in_order_of_use(groups: Sequence[Group]) -> list[str]:
    return [label for label, _ in collections.Counter(g.label for g in groups).most_common()]


def _a_few_at_a_time(items: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(items), style.MAX_LINES):
        yield dict(list(items.items())[start : start + style.MAX_LINES])
