"""What all scenarios of one run share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kubevet.cluster.client import Client
from kubevet.discovery.cloud import SimulatedCloud
from kubevet.discovery.facts import ClusterFacts
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings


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

    @property
    def sandbox_prefix(self) -> str:
        return f"kubevet-{self.id}-"

    def owns(self, namespace: str | None) -> bool:
        return (namespace or "").startswith(self.sandbox_prefix)

    def sandbox_name(self, number: int) -> str:
        return f"{self.sandbox_prefix}{number}"

    @property
    def reports(self) -> Path:
        return Path(self.settings.reports)
