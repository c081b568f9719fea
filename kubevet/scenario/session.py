"""What all scenarios of one run share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kubevet.cluster.client import Client
from kubevet.cluster.names import HOSTNAME, POOL
from kubevet.cluster.objects import Pod
from kubevet.cluster.selectors import node_terms
from kubevet.discovery.cloud import SimulatedCloud
from kubevet.discovery.facts import ClusterFacts
from kubevet.planning.candidate import Candidate
from kubevet.scenario.constrained import constrained_pods
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings

_NAME = "metadata.name"


@dataclass(frozen=True, eq=False)
class Session:
    id: str
    client: Client
    settings: Settings
    facts: ClusterFacts
    templates: Templates
    folder: Path = Path()
    """The suite's own folder."""
    check_target: Callable[[], None] = lambda: None
    """This raises if the embedded lab has broken down, since no wait can succeed then."""
    simulated_cloud: SimulatedCloud | None = None
    candidate: Candidate | None = None

    @property
    def sandbox_prefix(self) -> str:
        return f"kubevet-{self.id}-"

    @cached_property
    def constrained_pods(self) -> list[Pod]:
        return constrained_pods(self.client)

    def owns(self, namespace: str | None) -> bool:
        return (namespace or "").startswith(self.sandbox_prefix)

    def confines(self, pod: Pod) -> bool:
        """Say whether the pod can run only on nodes of the run's own NodePools or fleets."""

        def names_ours(key: str, values: Iterable[str]) -> bool:
            # A NodePool of the team's may give its nodes any value for a label of its own.
            is_ours_to_set = key in (POOL, HOSTNAME, _NAME) or key.startswith("kubevet.dev/")
            return is_ours_to_set and all(self.sandbox_prefix in each for each in values)

        if pod.node and not pod.uid:  # A template that names its node skips the scheduler.
            return names_ours(_NAME, [pod.node])
        selector = pod.spec.get("nodeSelector") or {}
        terms = [
            [*(term.get("matchExpressions") or []), *(term.get("matchFields") or [])]
            for term in node_terms(pod.spec)
        ]
        confined = (
            any(e["operator"] == "In" and names_ours(e["key"], e["values"]) for e in term)
            for term in terms
        )
        by_affinity = bool(terms) and all(confined)
        return by_affinity or any(names_ours(key, [value]) for key, value in selector.items())

    def sandbox_name(self, number: int) -> str:
        return f"{self.sandbox_prefix}{number}"

    @property
    def reports(self) -> Path:
        return Path(self.settings.reports)
