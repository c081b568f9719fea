"""Running the healthy lab, and then each fault on a lab of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from textwrap import indent

from kubevet.errors import KubevetError
from kubevet.lab import faults
from kubevet.lab.binaries import binaries
from kubevet.prove import table
from kubevet.report.files import read_run
from kubevet.report.record import Run, Scenario
from kubevet.report.standing import is_row_of
from kubevet.report.text import counted
from kubevet.run.behave_adapter.launch import load_suite
from kubevet.run.cases import select
from kubevet.scenario.bundle import ROOT
from kubevet.settings import Settings, format_duration

# The hold.* windows are longer than the lab's own, so that a fault shows on a busy host. Without a
# launch delay, a new node would hide an outage: an eviction can take half a second.
DEADLINES = ("timeouts.max=20s", "hold.quiet=4s", "hold.consolidation=8s", "lab.launch_delay=2s")


@dataclass(frozen=True)
class Ground:
    """The kind of lab that the proof runs on."""

    module: str = "kubevet"
    """The module that `python -m` runs."""
    settings: Sequence[str] = DEADLINES
    cannot_show: Callable[[table.Pair], str | None] = lambda pair: None
    """Returns the reason to leave a pair of fault and scenario out on this lab, or None."""


PLAIN_LAB = Ground()


def prove(only: Sequence[str], labs: int, ground: Ground = PLAIN_LAB) -> int:
    """Prove the faults in `only`, or all if it is empty. Returns the exit status."""
    began, scenarios = time.monotonic(), shipped_scenarios()
    problems = list(table.gaps(table.pairs(), faults.known(), list(scenarios.values())))
    chosen = [fault.name for fault in faults.named(only or list(faults.known()))]
    pairs = [p for p in table.pairs() if p.fault in chosen and p.scenario in scenarios]
    for pair in [each for each in pairs if ground.cannot_show(each)]:
        print(f"left out  {pair.fault:26}{pair.scenario}: {ground.cannot_show(pair)}")
        pairs.remove(pair)
    chosen = [fault for fault in chosen if any(pair.fault == fault for pair in pairs)]
    if not chosen:
        raise KubevetError("None of those faults can be proved on this lab.")
    binaries(Settings().lab.version)  # download them here, where the user sees the progress
    print(f"Proving {counted(len(chosen), 'fault')}, with {', '.join(ground.settings)}", flush=True)

    controls = {pair.scenario for pair in pairs} if only or ground != PLAIN_LAB else scenarios
    healthy = run_on_lab(ground, [scenarios[name] for name in controls])
    for each in healthy.scenarios:
        if each.status != "passed":
            problems.append(f"On the healthy lab, {each.status}: {each.name}\n{each.message}")
    problems += healthy.leftovers + healthy.left_in_cloud
    passed = sum(each.status == "passed" for each in healthy.scenarios)
    print(f"healthy lab: {passed} of {len(healthy.scenarios)} scenarios pass", flush=True)

    def attempt(fault: str) -> bool:
        mine = [pair for pair in pairs if pair.fault == fault]
        platforms = dict.fromkeys(pair.platform for pair in mine)
        by_lab = ([pair for pair in mine if pair.platform == platform] for platform in platforms)
        misses = [why for each in by_lab for why in _misses(ground, each, scenarios)]
        return not misses

    pool = ThreadPoolExecutor(labs)
    try:
        right = set(compress(chosen, pool.map(attempt, chosen)))
    finally:
        pool.shutdown(cancel_futures=True)
    for problem in problems:
        print(problem)
    judging = sum(each.judges == "cluster" for each in scenarios.values())
    variants = {pair.fault for pair in pairs if pair.is_healthy}
    failing = {pair.scenario for pair in pairs if not pair.is_healthy}
    if variants:
        print(f"{len(right & variants)} of {len(variants)} healthy variants raise no false alarm.")
    print(
        f"{len(right - variants)} of {len({*chosen} - variants)} faults caught at the right link, "
        f"by {len(failing)} of the {judging} scenarios that judge a cluster "
        f"({format_duration(time.monotonic() - began)})."
    )
    return int(bool(problems) or len(right) < len(chosen))


def results_of(
    ground: Ground, pairs: list[table.Pair], scenarios: dict[str, Scenario]
) -> dict[table.Pair, Scenario]:
    """Run the pairs, which have one fault and one platform."""
    first, chosen = pairs[0], [scenarios[pair.scenario] for pair in pairs]
    # This lab is thrown away, and some faults would hold its teardown up.
    options = [f"fault={first.fault}", "timeouts.teardown=0.1s"]
    if first.platform:
        options.append(f"lab.platform={first.platform}")
    if not first.is_healthy:
        # A cloud's refusal is inconclusive, unless the scenario's capabilities are expected.
        options.append(f"expect={','.join(name for s in chosen for name in s.capabilities)}")
    ran = run_on_lab(ground, chosen, *options).scenarios
    return {
        pair: next(s for s in ran if s.name == pair.scenario or is_row_of(s.name, pair.scenario))
        for pair in pairs
    }


def _misses(ground: Ground, pairs: list[table.Pair], scenarios: dict[str, Scenario]) -> list[str]:
    """Run the pairs, and print a line for each."""
    results = results_of(ground, pairs, scenarios)
    misses = {pair: table.miss(pair, result) for pair, result in results.items()}
    for pair, why in misses.items():
        outcome = "MISSED" if why else "right " if pair.is_healthy else "caught"
        line = f"{outcome}  {pair.fault:28}{pair.link:24} {pair.scenario}\n"
        print(line + (indent(why, " " * 8) + "\n" if why else ""), end="", flush=True)
    return list(filter(None, misses.values()))


def shipped_scenarios() -> dict[str, Scenario]:
    _, cases = select(load_suite([str(ROOT / "features")]), Settings())
    return {case.result.name: case.result for case in cases}


def run_on_lab(ground: Ground, scenarios: Iterable[Scenario], *settings: str) -> Run:
    """Run the scenarios in an empty folder, so that no settings file can name a cluster."""
    places = sorted(f"{ROOT / each.file}:{each.line}" for each in scenarios)
    defines = [f"-D{setting}" for setting in (*ground.settings, *settings)]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", ground.module, "run", "--jobs=8", *defines, *places]
        home = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
        environment = os.environ | {"PYTHONPATH": home}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 1, 3) or not Path(folder, "reports", "run.json").exists():
            raise KubevetError(f"A run on the lab broke off:\n{done.stdout}{done.stderr}")
        return read_run(Path(folder, "reports"))
