"""`kubevet doctor`: the answer as text, as JSON, or as a settings file."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tomli_w

from kubevet.cli.options import add_settings_option, written_settings
from kubevet.cli.run import positive
from kubevet.errors import KubevetError
from kubevet.report.text import printable
from kubevet.settings import validate
from kubevet.settings.loading import PATHS

Answer = dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--context", metavar="NAME", help="the cluster, if the settings do not name it")
    add_settings_option(parser)
    add("-j", "--jobs", type=positive, default=1, metavar="N", help="as the run will have")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print JSON instead of text")
    form("--images", action="store_true", help="print each image, and its place in the mirror")
    add("--write", type=Path, metavar="FILE", help="save settings that expect what was found")
    parser.set_defaults(others=[])
    parser.epilog = (
        "Other arguments select scenarios as in a run, such as --tags=@gpu. "
        "Exit status: 1 if a permission is missing or a scenario would fail at once, else 0. "
        "With --images it is 0."
    )


def execute(arguments: Namespace) -> int:
    from kubevet.run.doctor import examine

    written = written_settings(arguments)
    settings = validate(written)
    if not settings.context:
        raise KubevetError("Name the cluster with --context NAME, or as `context` in the settings.")
    if arguments.write and os.path.lexists(arguments.write):
        raise KubevetError(f"{arguments.write} exists, and is left as it is. Name another file.")
    if arguments.images:
        if arguments.write:
            raise KubevetError("--images only lists the images. Leave out --images or --write.")
        # With no mirror yet, a private cluster would skip every scenario that has an image.
        settings = validate(written, {"images": {"private": False}})
    answer = examine(settings, arguments.others, arguments.jobs)
    if arguments.images:
        _print_images(answer["images"])
        return 0
    print(json.dumps(answer, indent=2) if arguments.json else printable("\n".join(_text(answer))))
    if arguments.write:
        expect = sorted({*settings.expect, *answer["capabilities"]})
        _write(arguments.write, written, expect, answer)
        print(f"\nWrote {arguments.write}.", file=sys.stderr if arguments.json else sys.stdout)
    failing = any(each["will"] == "fail" for each in answer["scenarios"])
    cloud = answer["cloud"] or {}
    unreadable = cloud.get("missing_permissions") or cloud.get("problem")
    return int(bool(answer["missing_permissions"] or unreadable) or failing)


def _print_images(images: list[Answer]) -> None:
    """The standard output has nothing but the names, so that another program can read it."""
    for image in images:
        print(printable(" ".join(filter(None, (image["source"], image["mirror"])))))
        if image["refused"]:
            print(printable(f"kubevet: {image['refused']}"), file=sys.stderr)


def _text(answer: Answer) -> Iterator[str]:
    yield f"kubevet doctor for the cluster {answer['cluster']} ({answer['version']})"
    yield _section("Found", _findings(answer["found"]))
    if answer["warnings"]:
        yield _section("Warnings", answer["warnings"])
    groups = defaultdict[tuple[str, str], list[str]](list, {("run", ""): []})
    for each in sorted(answer["scenarios"], key=lambda each: each["will"] == "fail"):
        own = " (judges kubevet's own tool)" if each["judges"] == "kubevet" else ""
        nodes = f" (on {', then '.join(each['nodes'])})" if each["nodes"] else ""
        groups[each["will"], each["reason"]].append(each["name"] + own + nodes)
    for (will, reason), names in groups.items():
        total = f"Will run: {len(names)} of {len(answer['scenarios'])}"
        yield _section(total if will == "run" else f"Will {will} {len(names)}: {reason}", names)
    launches = answer["launches"]
    lines = [f"{count:3}  {kind}" for kind, count in launches["machines"].items()]
    if saved := launches["unshared"] - launches["nodes"]:
        lines.append(f"{saved} scenario(s) reuse a node, unless the one before fails.")
    yield _section(
        f"May launch {launches['nodes']} nodes in all, "
        f"at most {launches['at_once']} at a time (max_nodes)",
        lines,
    )
    yield _estimate(answer["estimate"])
    for heading, missing in (
        ("that every run needs", answer["missing_permissions"]),
        ("of the role kubevet-powerful", answer["missing_powerful_permissions"]),
    ):
        yield _section(f"Missing permissions {heading}: {len(missing) or 'none'}", missing)
    if (cloud := answer["cloud"]) and cloud["problem"]:
        yield _section("The cloud's side cannot be read", [cloud["problem"]])
    elif cloud:
        missing = cloud["missing_permissions"]
        heading = f"Missing permissions in {cloud['name']} (deploy/iam-policy.json)"
        yield _section(f"{heading}: {len(missing) or 'none'}", missing)


def _estimate(figures: Answer) -> str:
    from kubevet.run.estimate import Estimate

    estimate = Estimate(**figures)
    lines = [f"{minutes:7.1f}  {kind}" for kind, minutes in estimate.machine_minutes.items()]
    return _section(f"Estimate: {estimate}", [*lines, *estimate.basis])


def _findings(found: Answer) -> Iterator[str]:
    karpenter = "with" if found["karpenter"] else "without"
    yield f"Platform: {', '.join(found['platforms']) or 'plain Kubernetes'}, {karpenter} Karpenter"
    for kind, groups in (("NodePool", found["pools"]), ("Node group", found["node_groups"])):
        for group in groups:
            facts = [f"{group['nodes']} node(s)", group.get("node_class") or group.get("selector")]
            facts += [f"accelerator {name}" for name in group["accelerators"]]
            yield f"{kind} {group['name']}: {', '.join(filter(None, facts))}"
    for group in found["autoscaler_groups"]:
        backoff = f", in back-off ({group['backoff']})" if group["backoff"] else ""
        sizes = f"{group['nodes']} node(s), and room for {group['room']} more"
        yield f"cluster-autoscaler scales {group['name']}: {sizes}{backoff}"
    for name, how in found["devices"].items():
        yield f"Accelerator {name} is served by {how}"
    if found["node_to_fill"]:
        yield f"With allow=disruptive, scenarios fill, drain or taint node {found['node_to_fill']}"
    if chosen := ", ".join(f"{key}={value}" for key, value in found["settings"].items()):
        yield f"A run uses {chosen}"


def _section(heading: str, lines: Iterable[str]) -> str:
    return "\n  ".join([f"\n{heading}", *lines])


def _write(path: Path, written: dict[str, Any], expect: list[str], answer: Answer) -> None:
    """The settings in force are written too, since what is expected may depend on them."""
    from kubevet.scenario.scrubbing import scrubbed

    # The file is meant to be committed.
    secret = [key for key, v in written.items() if isinstance(v, str) and scrubbed(v) != v]
    rest = {key: value for key, value in written.items() if key not in ("expect", *secret)}
    for key in PATHS:
        section, name = key.split(".")
        if name in rest.get(section, {}):
            rest[section] = rest[section] | {name: str(Path(rest[section][name]).absolute())}
    shared = {key: rest.pop(key) for key in ("context", "reports", "fail_on") if key in rest}
    found = answer["found"]["settings"].items()
    lines = [
        "# Written by `kubevet doctor`. docs/settings.md explains every key.",
        "#",
        "# Each run finds these again. Set one, in its section, only to override what it finds:",
        *(f"#   {key} = {json.dumps(value)}" for key, value in found),
        *(f"# {key} is left out, since it has a credential. Give it with -D." for key in secret),
        "",
        "# The cluster has these today. If it loses one, its scenarios fail instead of skipping.",
        tomli_w.dumps({"expect": expect}),
        "# With a baseline, a scenario that passed then and skips now fails the run too.",
        tomli_w.dumps({"fail_on": ["regression"]} | shared),
    ]
    if rest:
        lines.append(
            "# Opt-ins and other settings were given for this cluster, and hold for no other."
        )
        lines.append(tomli_w.dumps({"clusters": {str(shared["context"]).strip(): rest}}))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines))
    except OSError as error:
        raise KubevetError(f"Cannot write {path}: {error.strerror}.") from None
