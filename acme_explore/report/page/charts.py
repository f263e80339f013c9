"""The report's charts as plain data, from which both the page and the figures are drawn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from acme_explore.envs.chain import subtask_heading
from acme_explore.report.diagnosis import NO_CURVE, REWARD_KEYS, Curve
from acme_explore.report.metric_reference import METRICS
from acme_explore.report.metrics import RESTART
from acme_explore.report.page.records import Record
from acme_explore.report.page.statistics import Band, band

Strata = Mapping[str, Sequence[Sequence[Record]]]  # By label, each task's runs.
Labels = Mapping[Record, str]  # The label of each run's group.
Curves = tuple[Curve, dict[str, Curve]]  # A run's main curve, and its references by name.

# Each is a source, a key, a title and a caption.
_LEARNING = (
    ("evaluation", "success", "Evaluation success", "The fraction of episodes that succeed."),
    ("evaluation", "score", "Evaluation score", "The fraction of steps that are successes."),
    ("evaluation", "return", "Evaluation return", "The mean sum of an episode's rewards."),
    ("learner", "coverage", "Coverage of the maze", "The fraction visited so far in training."),
    ("learner", "own_goal_success", "Pursued goals reached", "Over the last 200 episodes."),
)
_INTERVENTION_POINTS = 25

# By key: the title, the caption and the scale.
_LEARNER: dict[str, tuple[str, str, Any]] = {
    "critic_loss": ("Critic loss", "The squared error of Q against its target.", "log"),
    "actor_loss": ("Actor loss", "For SAC, this mostly mirrors Q.", "linear"),
    "entropy": ("Entropy of the policy", "SAC tunes it towards target_entropy.", "linear"),
    "temperature": ("Temperature", "The weight of the entropy in the actor's loss.", "log"),
    "reward_loss": ("The reward model's error", "Its squared error on online rewards.", "log"),
    "mask_loss": ("The termination model's loss", "Its cross-entropy on online data.", "log"),
    "rnd_loss": ("RND's error", "On the newest online transitions, before coeff.", "log"),
    "prior_reward": ("Reward of prior data", "The mean label, with the bonus.", "linear"),
    "prior_reached": (
        "Prior states reached",
        "The fraction that lies within the range of the agent's own observations.",
        "fraction",
    ),
}
_HEALTH: dict[str, tuple[str, str, Any]] = {
    "steps_per_second": ("Environment steps per second", "Warm-up makes no updates.", "log"),
    "updates_per_second": ("Critic updates per second", "", "linear"),
    "updates_per_step": ("Updates per step", "It is exact, except with control_hz.", "linear"),
    "weight_lag": ("Weight lag, in steps", "The age of the policy that acted.", "linear"),
    "late_share": ("Late steps", "The fraction that started over 10 ms late.", "linear"),
    "label_age": ("Label age, in steps", "The age of the prior data's labels.", "linear"),
}
_SHOWN_ELSEWHERE = (
    *("env_steps", "wall_seconds", "critic_updates", "first_success_step", "coverage", "q"),
    *("intervention_share", "missed_periods", "max_lateness_ms"),
    *("own_goal_success", "online_label_age", *REWARD_KEYS, *_LEARNER, *_HEALTH),
)
_MEANINGS = {
    key: meaning.replace("`", "")
    for group in METRICS.values()
    for keys, meaning in group.items()
    for key in keys.split(", ")
}


class Line(NamedTuple):
    """One curve of a chart.

    Attributes:
      label: Its entry in the legend, which decides its colour.
      band: The interval and the counts of runs, if the curve pools runs.
      run: The run that it describes, if it describes one.
      is_reference: Whether it is only something to compare that run's main line with.
      note: What its entry in the legend adds to the label.
    """

    label: str
    curve: Curve
    band: Band | None = None
    run: Record | None = None
    is_reference: bool = False
    note: str = ""


class Chart(NamedTuple):
    """Lines over steps. `quantity` names what the main lines measure."""

    title: str
    caption: str
    quantity: str
    lines: list[Line]
    scale: Literal["linear", "fraction", "log"] = "linear"
    shape: Literal["line", "steps", "points"] = "line"
    x_title: str = "environment steps"


def learning(strata: Strata) -> list[Chart]:
    """Returns a chart for each result that the runs report, with a line for each label."""
    runs = {label: [run for task in tasks for run in task] for label, tasks in strata.items()}
    keys = dict.fromkeys(k for each in runs.values() for r in each for _, k in r.diagnosis.curves)
    subtasks = [("evaluation", key, title, "") for key in keys if (title := subtask_heading(key))]
    notes, charts = {label: _solved_note(each) for label, each in runs.items()}, []
    for source, key, title, caption in (*_LEARNING, *subtasks):
        lines = []
        for label, tasks in strata.items():
            if found := band([[run.curve(source, key) for run in task] for task in tasks]):
                lines.append(
                    Line(label, Curve(found.steps, found.middle), found, note=notes[label])
                )
        charts.append(
            Chart(title, caption, key, lines, "linear" if key == "return" else "fraction")
        )
    lines = [_first_successes(label, each) for label, each in runs.items() if _has_success(each)]
    caption = "The fraction of runs that have had a success in training."
    if sum(map(len, runs.values())) > 1:
        charts.append(Chart("First success", caption, "fraction", lines, "fraction", "steps"))
    return [chart for chart in charts if chart.lines]


def _solved_note(runs: Sequence[Record]) -> str:
    """Counts the runs that solved the task if only some did, as an interquartile mean hides it."""
    solved = sum(run.success.solved_step is not None for run in runs)
    return f" (solved in {solved} of {len(runs)})" if 0 < solved < len(runs) else ""


def _has_success(runs: Sequence[Record]) -> bool:
    return any(len(run.curve("episode", "success").steps) for run in runs)


def _first_successes(label: str, runs: Sequence[Record]) -> Line:
    """Returns a line of steps. A run without a success is known only as far as it has trained."""
    firsts = np.array([run.first_success_step or np.inf for run in runs])
    known = np.array([np.inf if run.first_success_step else run.env_steps for run in runs])
    steps = np.unique([0, *firsts, *known, max(run.env_steps for run in runs)])
    steps = steps[np.isfinite(steps)]
    share = (firsts[:, None] <= steps).mean(axis=0)
    present = (known[:, None] >= steps).sum(axis=0)
    pooled = Band(steps, share, share, share, present, present, len(runs))
    return Line(label, Curve(steps, share), pooled)


def diagnosis(labels: Labels) -> list[Chart]:
    """Returns the charts that explain learning, then one for each further metric of any method."""
    q = "Limits follow from the rewards seen. Q includes any bonus, which starts large."
    bonus = "The reward's size is the gap between a transition's best and worst reward."
    episode = "The newest labels of the episode that holds the highest predicted reward."
    returns = "Each point is one episode, without any bonus or reward_shift."
    helped = "The fraction of training steps that the operator took, over a few episodes each."
    charts = [
        Chart("Q beside the possible returns", q, "mean Q", _lines(labels, _q)),
        Chart("The bonus beside the reward", bonus, "mean bonus", _lines(labels, _bonus), "log"),
        Chart("Training return", returns, "return", _lines(labels, _returns), shape="points"),
        Chart("Interventions", helped, "fraction", _lines(labels, _interventions), "fraction"),
        *_metrics(labels, _LEARNER),
        Chart(
            "Labels along a prior episode",
            episode,
            "predicted reward",
            _lines(labels, _prior_episode),
            x_title="transition of the prior episode",
        ),
    ]
    further = {
        key: (key, _MEANINGS.get(key, ""), "linear")
        for run in labels
        for source, key in run.diagnosis.curves
        if source not in ("evaluation", "episode", RESTART)
        and not (key in _SHOWN_ELSEWHERE or subtask_heading(key))
    }
    return [chart for chart in (*charts, *_metrics(labels, further)) if chart.lines]


def health(labels: Labels) -> list[Chart]:
    """Returns the charts of throughput, lag and restarts. One that was not measured has no line."""
    restarts = Chart("Nodes restarted", "", "restarts", _lines(labels, _restarts), shape="steps")
    return [*_metrics(labels, _HEALTH), restarts]


def _lines(labels: Labels, curves_of: Callable[[Record], Curves]) -> list[Line]:
    lines = []
    for run, label in labels.items():
        main, references = curves_of(run)
        if len(main.steps):
            lines.append(Line(label, main, run=run))
            lines += [Line(name, each, None, run, True) for name, each in references.items()]
    return lines


def _metrics(labels: Labels, metrics: Mapping[str, tuple[str, str, Any]]) -> Iterator[Chart]:
    def logged(run: Record, key: str) -> Curve:
        """A labeler's metrics come from the learner or from its node. Pre-training is at step 0."""
        found = (curve for (_, name), curve in run.diagnosis.curves.items() if name == key)
        return next((curve for curve in found if curve.steps[-1] > 0), NO_CURVE)

    for key, (title, caption, scale) in metrics.items():
        lines = [Line(label, logged(run, key), run=run) for run, label in labels.items()]
        yield Chart(title, caption, key, [line for line in lines if len(line.curve.steps)], scale)


def _level(start: float, run: Record, value: float) -> Curve:
    return Curve.of([(start, value), (run.env_steps, value)])


def _q(run: Record) -> Curves:
    q = run.curve("learner", "q")
    if not (possible := run.diagnosis.possible_returns()):
        return q, {}
    references = {
        "lowest possible": _level(0, run, possible.low),
        "highest possible": _level(0, run, possible.high),
    }
    # The bonus's limit is drawn only where Q needs it, since it can dwarf everything else.
    with_bonus = run.diagnosis.possible_returns(run.diagnosis.recent_peak_bonus or 0) or possible
    if with_bonus.high > possible.high and (q.last or 0) > possible.high:
        references["highest with the bonus"] = _level(run.env_steps // 2, run, with_bonus.high)
    return q, references


def _bonus(run: Record) -> Curves:
    found, references = run.diagnosis, {}
    if not found.has_bonus:
        return NO_CURVE, {}
    if found.reward_size:
        references["the reward's size"] = _level(0, run, found.reward_size)
    if found.bonus is found.prior_bonus:
        references["highest bonus of prior data"] = found.peak_prior_bonus
    return found.bonus, references


def _returns(run: Record) -> Curves:
    return run.curve("episode", "return"), {}


def _interventions(run: Record) -> Curves:
    steps, shares = run.curve("episode", "intervention_share")
    if not shares.any():
        return NO_CURVE, {}
    lengths = run.curve("episode", "episode_length").values
    groups = np.array_split(np.arange(len(steps)), min(len(steps), _INTERVENTION_POINTS))
    return Curve.of([(steps[g[-1]], np.average(shares[g], weights=lengths[g])) for g in groups]), {}


def _prior_episode(run: Record) -> Curves:
    if "episode_reward" not in (sample := run.newest_labels()):
        return NO_CURVE, {}
    reward, bonus = sample["episode_reward"], sample["episode_bonus"]
    steps = np.arange(len(reward))
    references = {"with the bonus": Curve(steps, reward + bonus)} if bonus.any() else {}
    return Curve(steps, reward), references


def _restarts(run: Record) -> Curves:
    steps = run.curve(RESTART, "env_steps").steps
    counts = np.append(np.arange(len(steps) + 1), len(steps))
    return Curve(np.concatenate([[0], steps, [steps.max(initial=run.env_steps)]]), counts), {}
