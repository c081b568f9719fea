"""What a run costs under a small `max_nodes`, beside the same run with no node shared.

Usage: python -m benchmarks.sharing [budget] [nvidia]
"""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.meter import Reading, measure, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.informer import Informer
from kubevet.cluster.kubeconfig import find_context, parse_kubeconfig
from kubevet.cluster.objects import Node
from kubevet.lab.binaries import binaries

LAUNCH = "-Dlab.launch_delay=20s"


@dataclass
class Cost:
    reading: Reading
    node_claims: int
    machine_seconds: float

    @property
    def names(self) -> list[str]:
        assert self.reading.run
        others = {e.name: e.message for e in self.reading.run.scenarios if e.status != "passed"}
        assert not others, others
        return sorted(each.name for each in self.reading.run.scenarios)


def cost(*words: str) -> Cost:
    """Measure a run on its own embedded lab, whose NodeClaims are watched from outside."""
    seen: dict[str, list[float]] = {}
    watches: list[Informer[Node]] = []

    def note() -> None:
        there = {claim.uid for watch in watches for claim in watch()}
        for uid in there - seen.keys():
            seen[uid] = [time.monotonic()]
        for uid, times in seen.items():
            if uid not in there and not times[1:]:
                times.append(time.monotonic())

    def watch_the_lab(temporary: Path) -> None:
        while not (marks := list(temporary.glob("kubevet-lab-*/defined"))):
            time.sleep(0.05)
        document = parse_kubeconfig(marks[0].with_name("kubeconfig").read_bytes(), "the lab")
        context = find_context([(document, Path())], document["current-context"], "the lab")
        watches.append(Informer(Client(Connection(*context)), kinds.NODE_CLAIM, changed=note))

    reading = measure("run", *words, meanwhile=watch_the_lab)
    watches[0].stop()
    spans = ([*times, time.monotonic()] for times in seen.values())
    return Cost(reading, len(seen), sum(end - start for start, end, *_ in spans))


def both(*words: str) -> tuple[Cost, Cost]:
    """With `keep=true` no node is shared, and a run in which nothing fails keeps nothing."""
    shared, unshared = cost(*words), cost(*words, "-Dkeep=true")
    assert shared.names == unshared.names
    for what, each in (("shared", shared), ("unshared", unshared)):
        print(
            f"{what:10}{len(each.names)} scenarios in {each.reading.seconds:.0f} s, "
            f"{each.node_claims} NodeClaims for {each.machine_seconds:.0f} s"
        )
    return shared, unshared


def budget() -> bool:
    ours, theirs = both("--jobs=10", "-Dmax_nodes=10", LAUNCH)
    fewer = within("launched", ours.node_claims, theirs.node_claims, "NodeClaims", at_most=0.5)
    return fewer & within("time", ours.reading.seconds, theirs.reading.seconds, "s", at_most=0.35)


def nvidia() -> bool:
    ours, theirs = both("--jobs=10", "-Dmax_nodes=2", LAUNCH, "--tags=@nvidia")
    return within("NVIDIA nodes", ours.machine_seconds, theirs.machine_seconds, "s", at_most=0.5)


def main(names: list[str]) -> int:
    binaries("1.34")
    measures = {each.__name__: each for each in (budget, nvidia)}
    results = [measures[name]() for name in names or measures]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
