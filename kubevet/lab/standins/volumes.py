"""Every storage class's driver: it makes, attaches, detaches and deletes volumes."""

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Node, Obj, timestamp
from kubevet.lab.catalog import VOLUME_LIMIT, ZONE_LABEL
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, World

FINALIZER = "external-attacher/lab"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
IN_TREE_EBS = "kubernetes.io/aws-ebs"
"""Kubernetes hands this provisioner's work to the EBS driver, but its volumes keep their form."""


@decision
def driver_on(world: World, node: Node) -> str:
    """The CSI driver that is registered with that node's kubelet, if any is."""
    return world.storage_driver


def declaration(node: Node, driver: str) -> Json:
    """The CSINode that a kubelet writes once the driver has registered."""
    entry = {"name": driver, "nodeID": node.name, "allocatable": {"count": VOLUME_LIMIT}}
    return {
        "apiVersion": kinds.CSI_NODE.api_version,
        "kind": kinds.CSI_NODE.name,
        "metadata": {"name": node.name, "ownerReferences": [node.reference]},
        "spec": {"drivers": [entry]},
    }


def mount_error(world: World, node: Node, volume_names: list[str]) -> str | None:
    for volume in (each for each in world.all(kinds.VOLUME) if each.name in volume_names):
        if (driver := volume.get("spec", "csi", "driver")) and driver != driver_on(world, node):
            return (
                f'MountVolume.MountDevice failed for volume "{volume.name}" : driver name {driver} '
                "not found in the list of registered CSI drivers"
            )
    return None


@decision
def is_installed(driver: str) -> bool:
    return True


@decision
def provisioning_error(volume_claim: Obj) -> str | None:
    return None


@decision
def attach_error(attachment: Obj) -> str | None:
    return None


@decision
def detaches(attachment: Obj) -> bool:
    return True


@decision
def deletion_error(volume: Obj, attachments: list[Obj]) -> str | None:
    for each in attachments:
        if each.get("spec", "source", "persistentVolumeName") == volume.name:
            return (
                f"persistentvolume {volume.name} is still attached to node {each.spec['nodeName']}"
            )
    return None


def _only_on(key: str, value: str) -> Json:
    there = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [there]}}}


def volume_manifest(volume_claim: Obj, storage_class: Obj, zone: str = "") -> Json:
    """A disk stays in its zone. A provisioner with no CSI driver gives out a node's folder."""
    driver, disk = storage_class.raw["provisioner"], f"vol-{volume_claim.uid[:8]}"
    source = _only_on(ZONE_LABEL, zone) if zone else {}
    if driver == IN_TREE_EBS:
        source["awsElasticBlockStore"] = {"volumeID": disk}
    elif "csi" in driver:
        source["csi"] = {"driver": driver, "volumeHandle": disk}
    else:
        source = _only_on(HOSTNAME, volume_claim.annotations.get(SELECTED_NODE, "none"))
        source["local"] = {"path": f"/storage/{volume_claim.uid}"}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": f"pvc-{volume_claim.uid}",
            "annotations": {PROVISIONED_BY: driver},
        },
        "spec": {
            "capacity": volume_claim.spec["resources"]["requests"],
            "accessModes": volume_claim.spec["accessModes"],
            "storageClassName": storage_class.name,
            "persistentVolumeReclaimPolicy": storage_class.raw["reclaimPolicy"],
            "claimRef": volume_claim.reference | {"namespace": volume_claim.namespace},
            **source,
        },
    }


class StorageDriver(Controller):
    watches = (kinds.VOLUME_CLAIM, kinds.VOLUME, kinds.ATTACHMENT)
    period = 1

    def reconcile(self) -> None:
        for tend, kind in (
            (self._provision, kinds.VOLUME_CLAIM),
            (self._attach, kinds.ATTACHMENT),
            (self._reclaim, kinds.VOLUME),
        ):
            for obj in self.world.all(kind):
                with self.world.tolerant():
                    tend(obj)

    def _provision(self, volume_claim: Obj) -> None:
        world = self.world
        # The volume controller names the driver once the PVC is due for a volume.
        driver = volume_claim.annotations.get("volume.kubernetes.io/storage-provisioner")
        if not driver or volume_claim.terminating or volume_claim.spec.get("volumeName"):
            return
        if not is_installed(driver):
            return
        if error := provisioning_error(volume_claim):
            world.say(
                driver,
                volume_claim,
                "ProvisioningFailed",
                f"failed to provision volume: {error}",
                True,
            )
        elif f"pvc-{volume_claim.uid}" not in world.by_name(kinds.VOLUME):
            class_name = volume_claim.spec["storageClassName"]
            storage_class = world.by_name(kinds.STORAGE_CLASS).get(class_name)
            if storage_class:
                world.create(volume_manifest(volume_claim, storage_class, self._zone(volume_claim)))

    def _zone(self, volume_claim: Obj) -> str:
        """The zone of the node that the scheduler chose, or else of any node."""
        # The watch of nodes may lag behind the one that showed the scheduler's choice.
        name = volume_claim.annotations.get(SELECTED_NODE)
        chosen = self.world.client.find(kinds.NODE, name) if name else None
        node = chosen or next(iter(self.world.all(kinds.NODE)), None)
        return node.labels.get(ZONE_LABEL, "") if node else ""

    def _attach(self, attachment: Obj) -> None:
        if attachment.terminating:
            if detaches(attachment):
                self.world.set_finalizer(attachment, FINALIZER, False)
        elif not attachment.status.get("attached"):
            held = self.world.set_finalizer(attachment, FINALIZER, True)
            if not (error := attach_error(held)):
                self.world.set_status(held, {"attached": True})
            elif "attachError" not in held.status:
                refused = {"message": error, "time": timestamp()}
                self.world.set_status(held, {"attached": False, "attachError": refused})

    def _reclaim(self, volume: Obj) -> None:
        driver = "" if volume.terminating else volume.annotations.get(PROVISIONED_BY)
        due = volume.spec["persistentVolumeReclaimPolicy"] == "Delete"
        if driver and due and volume.status.get("phase") == "Released":
            if error := deletion_error(volume, self.world.all(kinds.ATTACHMENT)):
                self.world.say(driver, volume, "VolumeFailedDelete", error, True)
            else:
                self.world.client.delete(volume)
