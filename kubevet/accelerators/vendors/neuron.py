"""AWS Inferentia and Trainium, whole or by the core."""

from kubevet.accelerators import names
from kubevet.accelerators.components import installed_plugin, team_has
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.permissions import RBAC, READ, rights
from kubevet.planning.needs import WHOLE_CLUSTER, Needs, WithCapabilities
from kubevet.planning.requirements import require_opt_in, require_rights
from kubevet.settings import Settings

# Its device plugin and its scheduler come with roles of their own.
_COMPONENT_ROLES = [
    *rights(f"{READ} create delete", "clusterroles clusterrolebindings", RBAC),
    *rights("bind escalate", "clusterroles", RBAC),
    *rights("create", "configmaps"),
]


def has_scheduler(facts: ClusterFacts, settings: Settings) -> bool:
    return "scheduler" in settings.neuron.model_fields_set or any(
        "neuron-scheduler" in image
        for deployment in facts.inventory.team_objects(kinds.DEPLOYMENT)
        if deployment.namespace == "kube-system"
        for image in pod_template(deployment).images
    )


def _plugin(needs: Needs) -> None:
    facts = needs.facts
    built_in = facts.classes_for("linux") and facts.provider.has_built_in_plugin("", NEURON.name)
    if not (built_in or installed_plugin(facts, NEURON) or team_has(facts, needs.settings, NEURON)):
        require_rights(facts, "component-roles")


def _scheduler(needs: Needs) -> None:
    if not has_scheduler(needs.facts, needs.settings):
        why = "the cluster has no Neuron scheduler, so it installs one"
        require_opt_in(needs.settings, "disruptive", why)
        require_rights(needs.facts, "component-roles")
        needs.locks.add(WHOLE_CLUSTER)


class Neuron(Accelerator, WithCapabilities):
    name = "neuron"
    resources = {"Neuron device": names.NEURON, "Neuron core": names.NEURON_CORE}
    vendor_pattern = "neuron"
    device_files = "neuron[0-9]*"
    architecture = "amd64"
    pool_capabilities = ("ec2", "neuron-plugin")
    plugin_template = "neuron-plugin"
    powerful_rights = {"component-roles": _COMPONENT_ROLES}
    capabilities = {"neuron-plugin": _plugin, "neuron-scheduler": _scheduler}

    def is_configured(self, settings: Settings) -> bool:
        return bool(settings.neuron.model_fields_set) or super().is_configured(settings)


NEURON = Neuron()
