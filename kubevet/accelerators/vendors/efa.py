"""AWS's Elastic Fabric Adapter, a network interface that pods ask for as a device."""

from kubevet.accelerators import names
from kubevet.discovery.accelerator import Accelerator
from kubevet.planning import defaults
from kubevet.planning.needs import Needs, WithCapabilities
from kubevet.planning.requirements import require_setting
from kubevet.settings import Settings


def _private_subnets(needs: Needs) -> None:
    section = "gpu" if needs.settings.gpu.node_class else "machines"
    node_class = defaults.node_class(needs.facts, needs.settings, section=section)
    if not any("tags" in term for term in node_class.spec.get("subnetSelectorTerms", [])):
        require_setting(needs.settings, "efa.subnets")


class Efa(Accelerator, WithCapabilities):
    name = "efa"
    resources = {"EFA interface": names.EFA}
    vendor_pattern = "efa"
    device_files = "infiniband/uverbs*"
    cpus = 36
    architecture = "amd64"
    node_labels = {"aws.amazon.com/efa": "true"}
    node_taints = ("aws.amazon.com/efa",)
    pool_capabilities = ("ec2", "private-subnets")
    plugin_template = "efa-plugin"
    is_auxiliary = True
    capabilities = {"private-subnets": _private_subnets}

    def is_configured(self, settings: Settings) -> bool:
        return bool(settings.efa.model_fields_set) or super().is_configured(settings)
