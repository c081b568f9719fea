"""OpenShift, whose `restricted-v2` takes each pod's user from its namespace's range."""

from dataclasses import replace

from kubevet.cluster.objects import Condition, Kind, Node, Obj
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import rights
from kubevet.discovery.platform import AcceleratorPlatform, PoolRollout

CONSTRAINTS = Kind(
    "security.openshift.io/v1",
    "SecurityContextConstraints",
    "securitycontextconstraints",
    False,
    Obj,
)
CONFIG_POOL = Kind(
    "machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", False, Obj
)
VERSION = Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False, Obj)
_HOLDING_BACK = (("Upgradeable", "False"), ("Failing", "True"))
"""With either of these conditions, ClusterVersion says that an operator blocks an upgrade."""


def _rollout_of(pool: Obj) -> PoolRollout:
    outdated = pool.status.get("machineCount", 0) - pool.status.get("updatedMachineCount", 0)
    rollout = PoolRollout(pool, outdated, pool.condition("Updated").since)
    if pool.spec.get("paused"):
        return replace(rollout, halt="is paused", cure="Set its spec.paused to false")
    if degraded := [c for c in pool.conditions.values() if c.true and c.type.endswith("Degraded")]:
        said = max(degraded, key=lambda condition: len(condition.message))
        cure = "Mend what that condition names, or read the log of the machine-config-daemon"
        return replace(rollout, halt=f"has {said}", cure=cure)
    return rollout


class OpenShift(AcceleratorPlatform):
    name = "OpenShift"
    assigns_users = True
    occasional_rights = [
        r for k in (CONFIG_POOL, VERSION) for r in rights("list", k.plural, k.group)
    ]

    def recognises(self, cluster: Inventory) -> bool:
        return cluster.serves(CONSTRAINTS)

    def rollouts(self, cluster: Inventory) -> list[PoolRollout]:
        return [_rollout_of(pool) for pool in cluster.team_objects(CONFIG_POOL)]

    def objections_to_upgrade(self, cluster: Inventory) -> list[tuple[Obj, Condition]]:
        return [
            (version, version.condition(type))
            for version in cluster.team_objects(VERSION)
            for type, status in _HOLDING_BACK
            if version.condition(type).status == status
        ]

    def accelerators_on(self, node: Node) -> list[str]:
        accelerator = node.labels.get("cluster-api/accelerator", "")
        return ["nvidia"] if accelerator.startswith("nvidia") else []
