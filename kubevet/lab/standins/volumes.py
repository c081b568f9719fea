"""A CSI driver: it makes, attaches, detaches and deletes volumes for the real controllers."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller

DRIVER = "ebs.csi.aws.com"
FINALIZER = "external-attacher/ebs-csi-aws-com"


@decision
def provisioning_error(claim: Obj) -> str | None:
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


def volume_manifest(claim: Obj, storage_class: Obj) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": f"pvc-{claim.uid}",
            "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER},
        },
        "spec": {
            "capacity": claim.spec["resources"]["requests"],
            "accessModes": claim.spec["accessModes"],
            "storageClassName": storage_class.name,
            "persistentVolumeReclaimPolicy": storage_class.raw["reclaimPolicy"],
            "claimRef": claim.reference | {"namespace": claim.namespace},
            "csi": {"driver": DRIVER, "volumeHandle": f"vol-{claim.uid[:8]}"},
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

    def _provision(self, claim: Obj) -> None:
        world = self.world
        # The volume controller names the driver once the claim is due for a volume.
        due = claim.annotations.get("volume.kubernetes.io/storage-provisioner") == DRIVER
        if not due or claim.terminating or claim.spec.get("volumeName"):
            return
        if error := provisioning_error(claim):
            world.say(
                DRIVER, claim, "ProvisioningFailed", f"failed to provision volume: {error}", True
            )
        elif f"pvc-{claim.uid}" not in world.by_name(kinds.VOLUME):
            storage_class = world.by_name(kinds.STORAGE_CLASS).get(claim.spec["storageClassName"])
            if storage_class:
                world.create(volume_manifest(claim, storage_class))

    def _attach(self, attachment: Obj) -> None:
        if attachment.terminating:
            if detaches(attachment):
                self.world.set_finalizer(attachment, FINALIZER, False)
        elif attachment.spec["attacher"] == DRIVER and not attachment.status.get("attached"):
            held = self.world.set_finalizer(attachment, FINALIZER, True)
            self.world.set_status(held, {"attached": True})

    def _reclaim(self, volume: Obj) -> None:
        ours = volume.get("spec", "csi", "driver") == DRIVER and not volume.terminating
        due = volume.spec["persistentVolumeReclaimPolicy"] == "Delete"
        if ours and due and volume.status.get("phase") == "Released":
            if error := deletion_error(volume, self.world.all(kinds.ATTACHMENT)):
                self.world.say(DRIVER, volume, "VolumeFailedDelete", error, True)
            else:
                self.world.client.delete(volume)
