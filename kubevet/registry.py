"""The lists through which platforms, accelerators and sources of nodes reach the planner."""

from kubevet.accelerators import capabilities as of_accelerators
from kubevet.accelerators.diagnosis import AcceleratorDiagnosis
from kubevet.accelerators.known import ACCELERATORS
from kubevet.discovery.extension import Extension
from kubevet.errors import KubevetError, nearest
from kubevet.nodes import choices as of_nodes
from kubevet.nodes import variety
from kubevet.planning import capabilities as of_any_cluster
from kubevet.planning.needs import Capability, WithCapabilities
from kubevet.platforms.clouds import has_cloud
from kubevet.platforms.known import PLATFORMS
from kubevet.preview import capabilities as of_previews
from kubevet.settings import Settings
from kubevet.upgrades import capabilities as of_upgrades
from kubevet.upgrades import rows as rolled

EXTENSIONS: list[Extension] = [*PLATFORMS, *ACCELERATORS, AcceleratorDiagnosis()]
ROWS = {**of_accelerators.ROWS, **variety.ROWS, **rolled.ROWS}
ACCELERATOR_TAGS = [each.name for each in of_accelerators.OTHERS]


def capabilities() -> dict[str, Capability]:
    """A team's capabilities come last, and so replace any of kubevet's with the same name."""
    owners = [each for each in EXTENSIONS if isinstance(each, WithCapabilities)]
    return {
        **of_any_cluster.CAPABILITIES,
        **of_nodes.CAPABILITIES,
        **variety.CAPABILITIES,
        **of_accelerators.CAPABILITIES,
        **of_upgrades.CAPABILITIES,
        **of_previews.CAPABILITIES,
        **{name: each for owner in owners for name, each in owner.capabilities.items()},
        "cloud": has_cloud,
        **of_any_cluster.TEAM_CAPABILITIES,
    }


def check_names_in(settings: Settings) -> None:
    """The schema cannot check these settings, since it lies below the lists."""
    for setting, what, names, known in (
        ("expect", "capability", settings.expect, list(capabilities())),
        ("accelerators", "accelerator", settings.accelerators, [a.name for a in ACCELERATORS]),
    ):
        if unknown := sorted(set(names).difference(known)):
            hint = nearest(unknown[0], known)
            raise KubevetError(f"Setting {setting}: there is no {what} {unknown[0]!r}. {hint}")
