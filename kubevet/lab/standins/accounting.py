"""Keeps the cloud's inventory in step with the nodes and volumes that the stand-ins make."""

from dataclasses import replace

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node
from kubevet.lab import catalog
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import Resource, new_id
from kubevet.lab.standins.world import Controller, World
from kubevet.platforms.eks.names import CLAIM_NAMESPACE_TAG, CLUSTER_TAG, OWNED_TAG

TAGS = {CLUSTER_TAG: catalog.CLUSTER, OWNED_TAG + catalog.CLUSTER: "owned"}


def instance_of(machine: Node) -> str:
    place: str = machine.spec.get("providerID") or machine.status.get("providerID", "")
    return place.rpartition("/")[2] if place.startswith("aws:") else ""


@decision
def goes(resource: Resource) -> bool:
    """Whether the cloud deletes the resource once its Kubernetes object is gone."""
    return True


class Accounting(Controller):
    """Records instances and disks, except those that something else has put in the inventory."""

    watches = (kinds.NODE, kinds.NODE_CLAIM, kinds.VOLUME)
    period = 1

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._made: dict[str, list[Resource]] = {}

    def reconcile(self) -> None:
        world, due = self.world, dict[str, list[Resource]]()
        for machine in (*world.all(kinds.NODE), *world.all(kinds.NODE_CLAIM)):
            if id := instance_of(machine):
                tags = TAGS | {k: v for k, v in machine.labels.items() if k == names.POOL}
                parts = (Resource(new_id(sort, id), tags, id) for sort in ("eni", "vol"))
                due[id] = [Resource(id, tags), *parts]
        for volume in world.all(kinds.VOLUME):
            if (id := volume.get("spec", "csi", "volumeHandle", default="")).startswith("vol-"):
                home = volume.get("spec", "claimRef", "namespace", default="")
                due[id] = [Resource(id, TAGS | {CLAIM_NAMESPACE_TAG: home})]
        for id in due.keys() - self._made.keys():
            self._made[id] = [] if world.inventory.get(id) else due[id]
            for each in self._made[id]:
                world.inventory.put(each)
        for id in self._made.keys() - due.keys():
            for each in self._made.pop(id):
                if goes(each):
                    world.inventory.delete(each.id)
                else:
                    world.inventory.put(replace(each, instance=""))
