"""How long a cluster takes to launch and to remove a node, as far as anything shows that."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median, median_low

from kubevet.cluster import autoscaler, kinds
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError
from kubevet.lab.components import ABOUT, LAUNCH_KEY, UNNEEDED_KEY
from kubevet.report.record import Scenario
from kubevet.run.timings import JOINING
from kubevet.settings import parse_duration

USUAL_LAUNCH_SECONDS = 120
USUAL_UNNEEDED_SECONDS = 600
"""The default of cluster-autoscaler's --scale-down-unneeded-time."""


@dataclass(frozen=True)
class Delay:
    seconds: float
    source: str
    """These words say where the figure comes from."""


def launches_in(scenario: Scenario) -> list[float]:
    return [each.seconds for each in scenario.timings if JOINING in each.phases]


def launch_delay(facts: ClusterFacts, earlier: Iterable[Scenario]) -> Delay:
    """Return the time from a pending pod until it runs on a new node.

    Of a smoke run's two launches, the longer is mostly the GPU node's, and few nodes are like it.
    """
    if seconds := [launch for each in earlier for launch in launches_in(each)]:
        return Delay(median_low(seconds), "as in the last run")
    if seconds := list(_launches_of_node_claims(facts)):
        return Delay(median(seconds), "as the cluster's NodeClaims did")
    return _of_the_lab(facts, LAUNCH_KEY) or Delay(USUAL_LAUNCH_SECONDS, "which is a guess")


def _of_the_lab(facts: ClusterFacts, key: str) -> Delay | None:
    """A cloud's usual delays say nothing about a lab, so it states those of its stand-ins."""
    with suppress(KubevetError, ValueError):
        if about := facts.inventory.find(kinds.CONFIG_MAP, *ABOUT):
            return Delay(float(about.get("data", key, default="")), "as the lab is set")
    return None


def _launches_of_node_claims(facts: ClusterFacts) -> Iterator[float]:
    if not facts.has_karpenter:
        return
    with suppress(KubevetError):  # `doctor` lists a missing right with the others.
        for node_claim in facts.inventory.team_objects(kinds.NODE_CLAIM):
            initialized = node_claim.condition("Initialized")
            if initialized.true and initialized.since:
                yield max(0, (initialized.since - node_claim.created).total_seconds())


def unneeded_delay(facts: ClusterFacts, earlier_on_groups: Iterable[Scenario]) -> Delay:
    """Return the time for which cluster-autoscaler keeps an empty node."""
    timings = (timing for each in earlier_on_groups for timing in each.timings)
    if seconds := [each.seconds for each in timings if each.objective == "scale_down"]:
        return Delay(median(seconds), "as in the last run")
    with suppress(KubevetError, ValueError):
        for deployment in facts.inventory.team_objects(kinds.DEPLOYMENT):
            if flag := autoscaler.flags_of(deployment).get("scale-down-unneeded-time"):
                return Delay(parse_duration(flag), f"as {deployment} is set")
    return _of_the_lab(facts, UNNEEDED_KEY) or Delay(USUAL_UNNEEDED_SECONDS, "which is its default")
