"""Keeps the cloud's inventory in step with the nodes and volumes that the stand-ins make."""

from dataclasses import replace

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node
from kubevet.lab import catalog
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import Resource, new_id
from kubevet.lab.standins.node_pools import class_of
from kubevet.lab.standins.providers import SUBNET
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


@decision
def tags_of_disk(of_instance: dict[str, str]) -> dict[str, str]:
    return of_instance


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
                if machine.kind is kinds.NODE_CLAIM and (node_class := class_of(world, machine)):
                    tags |= node_class.spec.get("tags", {})
                zone = machine.labels.get(names.ZONE, "")
                subnet = machine.annotations.get(SUBNET, "")
                due[id] = [
                    Resource(id, tags, zone=zone, subnet=subnet),
                    Resource(new_id("eni", id), tags, id),
                    Resource(new_id("vol", id), tags_of_disk(tags), id),
                ]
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
