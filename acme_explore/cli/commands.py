"""The commands of one machine. Each calls one function, prints its result and returns its code.

Imports are inside the functions, so that `--help` loads no heavy library.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import acme_explore
from acme_explore.errors import InputError, RunFailed, RunInterrupted, printable
from acme_explore.utils.installation import DEFAULT_LAUNCH


def train(options: argparse.Namespace) -> int:
    def work(overrides: dict[str, Any], **shared: Any) -> list[dict[str, Any]]:
        if options.private_settings:
            from acme_explore.config.sources import read_file

            overrides |= read_file(Path(options.private_settings))
        if not options.seeds:
            launch = {"launch": options.launch, "actors": options.actors}
            return [acme_explore.train(options.source, overrides, **launch, **shared)]
        if options.launch != "single":
            raise InputError("--seeds trains them in one program. Add --launch single.")
        overrides |= {} if options.actors is None else {"actors": options.actors}
        return acme_explore.train_seeds(options.source, overrides, seeds=options.seeds, **shared)

    return _train_and_report(options, ["train", options.source], work, options.seeds)


def finetune(options: argparse.Namespace) -> int:
    def work(overrides: dict[str, Any], **shared: Any) -> list[dict[str, Any]]:
        launch = {"launch": options.launch, "actors": options.actors}
        shared["afresh"] = options.afresh
        return [acme_explore.finetune(options.run, overrides, **launch, **shared)]

    return _train_and_report(options, ["finetune", options.run], work)


def _train_and_report(
    options: argparse.Namespace,
    words: list[str],
    work: Callable[..., list[dict[str, Any]]],
    seeds: Sequence[int] | None = None,
) -> int:
    """Calls `work`, and prints how the runs ended and how to resume them.

    `words` are the command's name and first argument.
    """
    resume = ["acme-explore", *words, "--out", options.out, "--resume"]
    if options.launch != DEFAULT_LAUNCH:
        resume += ["--launch", options.launch]
    if seeds:
        resume += ["--seeds", ",".join(map(str, seeds))]
    try:
        summaries = work(_overrides(options), out=options.out, resume=options.resume)
    except RunInterrupted as interruption:
        saved = interruption.summary.get("saved_step")
        if saved is None:
            print("Interrupted before the first checkpoint.")
        else:
            print(f"Interrupted at step {saved:,}, which is saved.")
        print(f"To go on: {shlex.join(resume)}")
        return 128 + interruption.signal_number
    except RunFailed as failure:
        print(f"error: {failure}", file=sys.stderr)
        logs = "seed_*/logs" if seeds else "logs"
        print(f"\nThe logs are in {options.out}/{logs}.", file=sys.stderr)
        if failure.node == "robot":
            print("Resuming resets the robot, so first check that this is safe.", file=sys.stderr)
        print(f"To go on from the last checkpoint: {shlex.join(resume)}", file=sys.stderr)
        return 1
    for summary in summaries:
        folder = f"/seed_{summary['seed']}" if seeds else ""
        print(describe_run(summary))
        print(f"The run is in {options.out}{folder}")
    return 0


def evaluate(options: argparse.Namespace) -> int:
    from acme_explore.envs.chain import subtask_heading

    result = acme_explore.evaluate(
        options.run,
        episodes=options.episodes,
        seed=options.seed,
        video=options.video,
        captions=options.captions,
        env=options.env,
        own_goals=options.own_goals,
        best=options.best,
    )
    if options.json:
        print(json.dumps(result))
        return 0
    found = "" if result["success"] is None else f"success {result['success']:.0%}, "
    if "env_success" in result:
        found += f"the environment's own success {result['env_success']:.0%}, "
    found += f"score {result['score']:.3f}, " if "score" in result else ""
    if result["return"] is not None:
        mean, deviation = result["return"], result["return_std"]
        found += f"return {mean:,.1f} (standard deviation {deviation:,.1f}), "
    print(
        f"Policy at step {result['env_steps']:,}, {result['episodes']} episodes: {found}"
        f"length {result['episode_length']:,.0f}"
    )
    for key, value in result.items():
        if heading := subtask_heading(key):
            print(f"  {heading}: {value:.0%}")
    if options.video:
        print(f"The video is in {options.video}")
    return 0


def report(options: argparse.Namespace) -> int:
    result = acme_explore.write_report(options.runs, out=options.out)
    print(f"The report is in {result['page']}")
    print(f"Its figures are in {result['figures']}, as PNG and PDF.")
    return 0


def export(options: argparse.Namespace) -> int:
    print(f"Wrote {acme_explore.export(options.run, out=options.out, best=options.best)}")
    return 0


def classifier(options: argparse.Namespace) -> int:
    overrides = _overrides(options)
    result = acme_explore.train_classifier(
        options.source, overrides, out=options.out, force=options.force
    )
    print(f"Trained on {result['successes']:,} successes and {result['failures']:,} other states.")
    print(
        f"In held-out episodes it finds {result['recall']:.0%} of the successes, and takes "
        f"{result['false_positives']:.2%} of the other states for one."
    )
    for warning in result["warnings"]:
        print(f"warning: {warning}")
    print(f"Wrote {result['path']}. To use it, set reward_classifier to that file.")
    return 0


def bench(options: argparse.Namespace) -> int:
    from acme_explore.benchmarks.suite import BENCHMARKS
    from acme_explore.report.streams import LibraryOutput

    if options.name is None:
        for name, benchmark in BENCHMARKS.items():
            print(f"{name:<15} {benchmark.compares}")
        return 0
    peers = "sbx_python", "install_sbx", "rltools_python", "install_rltools"
    names = "repeats", "seconds", "precision", *peers
    with LibraryOutput() as output:
        result = acme_explore.bench(
            options.name,
            **{name: getattr(options, name) for name in names},
            on_turn=lambda done: print(
                f"turn {done} of {options.repeats}", file=output.terminal, flush=True
            ),
        )
    if options.json:
        print(json.dumps(result))
        return 0
    low, high = result["ratio_range"]
    print(
        f"{result['name']}: {result['ours']:,.2f} {result['unit']} against "
        f"{result['baseline']:,.2f}. Ratio {result['ratio']:.2f}, from {low:.2f} to {high:.2f}; "
        f"the floor is {result['floor']:g}."
    )
    return 0


def presets(options: argparse.Namespace) -> int:
    from acme_explore.agents.registry import METHODS
    from acme_explore.config import reference, sources
    from acme_explore.runtime.configure import resolve

    if options.reference:
        print(
            reference.settings_reference({name: resolve({"method": name}, {}) for name in METHODS})
        )
    elif options.metrics:
        from acme_explore.report.metric_reference import metrics_reference

        print(metrics_reference())
    elif options.name in acme_explore.studies():
        print(sources.shipped_texts("studies")[options.name], end="")
    elif options.name:
        print(sources.to_yaml(sources.read_source(options.name)), end="")
    else:
        listed = acme_explore.studies() if options.studies else acme_explore.presets()
        for name, description in listed.items():
            print(f"{name:<25} {description}")
    return 0


def doctor(options: argparse.Namespace) -> int:
    checks = acme_explore.doctor()
    for check in checks:
        print(f"{'FAIL' if check.fix else 'ok':<5}{check.name}: {check.found}")
        if check.fix:
            print(f"     {check.fix}")
    return int(any(check.fix for check in checks))


def describe_run(summary: Mapping[str, Any]) -> str:
    lines = [
        f"Finished {summary['env_steps']:,} steps and {summary['critic_updates']:,} critic updates "
        f"in {summary['wall_seconds']:,.0f} s."
    ]
    if summary.get("mean_success") is not None and summary["held_step"] is None:
        lines.append(f"  {'held at step':<22} never")
    for label, key, form in (
        ("held at step", "held_step", ","),
        ("mean success", "mean_success", ".0%"),
        ("evaluation success", "final_success", ".0%"),
        ("environment's success", "final_env_success", ".0%"),
        ("evaluation return", "final_return", ",.1f"),
        ("evaluation score", "final_score", ".3f"),
        ("first success at step", "first_success_step", ","),
        ("solved at step", "solved_step", ","),
        ("maze coverage", "coverage", ".0%"),
        ("steps over 10 ms late", "late_share", ".2%"),
        ("missed periods", "missed_periods", ","),
    ):
        if summary.get(key) is not None:
            lines.append(f"  {label:<22} {summary[key]:{form}}")
    if summary.get("intervention_share"):
        lines.append(f"  {'intervention share':<22} {summary['intervention_share']:.1%}")
    if summary.get("restarts"):
        lines.append(f"  {'nodes restarted':<22} {summary['restarts']}")
    for verdict in summary.get("verdicts", ()):
        lines += ["", verdict["finding"], f"  {verdict['evidence']}", f"  {verdict['advice']}"]
    return "\n".join(lines)


def inspect_data(options: argparse.Namespace) -> int:
    report = acme_explore.inspect_data(
        options.source, _overrides(options), env=options.env, plot=options.plot
    )
    print(json.dumps(report) if options.json else _describe_data(report, options.plot), flush=True)
    if report.get("misfit"):
        raise InputError(report["misfit"])
    return 0


def import_data(options: argparse.Namespace) -> int:
    overrides = _overrides(options)
    result = acme_explore.import_data(options.source, overrides, out=options.out, env=options.env)
    return _print_dataset(result)


def generate_data(options: argparse.Namespace) -> int:
    names = "out", "policy", "steps", "seed", "noise", "workers"
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    return _print_dataset(acme_explore.generate_data(options.env, _overrides(options), **given))


def export_data(options: argparse.Namespace) -> int:
    given = {"out": options.out, "format": options.format, "fps": options.fps}
    return _print_dataset(acme_explore.export_data(options.run, **given))


def relabel_data(options: argparse.Namespace) -> int:
    overrides = _overrides(options)
    result = acme_explore.relabel_data(options.run, options.source, overrides, out=options.out)
    return _print_dataset(result)


def _overrides(options: argparse.Namespace) -> dict[str, Any]:
    from acme_explore.config.sources import parse_overrides

    return parse_overrides(options.settings)


def _print_dataset(result: Mapping[str, Any]) -> int:
    for warning in result.get("warnings", ()):
        print(printable(f"warning: {warning}"))
    for split, counts in result["splits"].items():
        print(f"{split}: {counts['transitions']:,} transitions in {counts['episodes']:,} episodes")
    print(f"The dataset is in {result['path']}")
    return 0


def _describe_data(report: Mapping[str, Any], plot: str | None) -> str:
    from acme_explore.data.validate.inspection import describe_ranges

    lengths, unobserved = report["episode_lengths"], report["rows"] - report["transitions"]
    transitions, reward_sum = f"{report['transitions']:,}", report["reward_sum"]
    if unobserved:
        transitions += f", from {report['rows']:,} rows: {unobserved:,} lack a next observation"
    fields = {
        "format": report["format"],
        "splits": ", ".join(report["splits"]) * (len(report["splits"]) > 1),
        "episodes": f"{report['episodes']:,}, of which {report['terminals']:,} end in a terminal",
        "transitions": transitions,
        "rate": report["rate_hz"] and f"{report['rate_hz']:.4g} steps a second",
        "lengths": f"{lengths['min']:,} to {lengths['max']:,}, median {lengths['median']:,.0f}",
        "reward sum": "no rewards" if reward_sum is None else f"{reward_sum:,.2f}",
        "fits": f"{report['env']}: {'yes' if report['fits'] else 'no'}" if "env" in report else "",
        "picture": plot,
    }
    width = max(map(len, report["shapes"]))
    lines = [
        report["source"],
        *(f"  {name:<12} {value}" for name, value in fields.items() if value),
        "",
    ]
    lines += [f"  {path:<{width}}  {shape}" for path, shape in report["shapes"].items()]
    lines += describe_ranges(report["ranges"])
    lines += ["", *(f"warning: {warning}" for warning in report["warnings"])]
    return "\n".join(map(printable, lines if report["warnings"] else [*lines, "No warnings."]))
