"""The `data` commands. Each calls one function and prints its result."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

import acme_explore
from acme_explore.errors import InputError, printable


def inspect(options: argparse.Namespace) -> int:
    report = acme_explore.inspect_data(
        options.source, _overrides(options), env=options.env, plot=options.plot
    )
    print(json.dumps(report) if options.json else _describe(report, options.plot), flush=True)
    if report.get("misfit"):
        raise InputError(report["misfit"])
    return 0


def import_(options: argparse.Namespace) -> int:
    overrides = _overrides(options)
    result = acme_explore.import_data(options.source, overrides, out=options.out, env=options.env)
    return _print_dataset(result)


def generate(options: argparse.Namespace) -> int:
    names = "out", "policy", "steps", "seed", "noise", "workers"
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    return _print_dataset(acme_explore.generate_data(options.env, _overrides(options), **given))


def export(options: argparse.Namespace) -> int:
    given = {"out": options.out, "format": options.format, "fps": options.fps}
    return _print_dataset(acme_explore.export_data(options.run, **given))


def relabel(options: argparse.Namespace) -> int:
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


def _describe(report: Mapping[str, Any], plot: str | None) -> str:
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
