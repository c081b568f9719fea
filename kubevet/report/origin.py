"""The settings and add-ons of a run, and the command that reruns a part of it."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from kubevet.report.record import SHIPPED, Run, Scenario
from kubevet.settings import Settings
from kubevet.settings.showing import as_text

_OF_THE_REPORTS = {
    *("context", "display_name", "reference", "reports", "baseline", "keep_runs", "pushgateway"),
    *("accept", "fail_on", "scope", "with_shipped"),
}


def chosen_settings(run: Run) -> dict[str, str]:
    """The settings that differ from the defaults."""
    defaults = as_text(Settings())
    return {key: text for key, text in run.origin.settings.items() if text != defaults.get(key)}


def bearing_settings(run: Run) -> dict[str, str]:
    """The settings that can change what a scenario does."""
    return {key: text for key, text in run.origin.settings.items() if key not in _OF_THE_REPORTS}


def add_ons(run: Run) -> dict[str, str]:
    return {f"{each.role} {each.name}": each.version for each in run.add_ons or []}


def rerun_command(run: Run, scenarios: Sequence[Scenario] = ()) -> str:
    """The command that reruns `scenarios`, by default the failed ones. Empty if there are none."""
    scenarios = scenarios or [each for each in run.scenarios if each.red or each.objected]
    if not scenarios:
        return ""
    named = [] if run.target.embedded else run.target.selecting_options
    files = [str(PurePosixPath(run.origin.suite, each.file)) for each in scenarios]
    with_shipped = run.origin.settings.get("with_shipped") == "true"
    has_shipped = with_shipped and any(each.suite == SHIPPED for each in scenarios)
    if has_shipped:
        files = [str(PurePosixPath(run.origin.suite, "features"))]  # ours are not in that folder
    if has_shipped or any(each.is_row for each in scenarios):
        # The rows that a cluster gives to an outline share one line.
        written = (each.name.partition(" -- ")[0] for each in scenarios)
        names = "|".join(re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", name) for name in written)
        names = names.replace("'", ".")  # a quoted apostrophe is hard to read in a shell
        chosen = [f"--name=^({names})( -- |$)", *dict.fromkeys(files)]
    else:
        chosen = [f"{file}:{each.line}" for file, each in zip(files, scenarios, strict=True)]
    command = shlex.join(
        [*run.origin.program, "run", *(run.origin.rerun_options or named), *chosen]
    )
    was_piped = "-" in run.origin.settings.get("preview.files", "").split(", ")
    return f"cat THE_SAME_INPUT | {command}" if was_piped else command
