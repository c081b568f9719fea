"""NVIDIA's driver for resource claims, by kubernetes-sigs/dra-driver-nvidia-gpu 95932046.

It publishes a node's GPUs and prepares them for pods. The real scheduler allocates them.
"""

from collections.abc import Iterable

from kubevet.accelerators.names import NVIDIA_DRIVER, NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.selectors import reaches
from kubevet.lab.standins import cloud
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, World

KINDS = (kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM)
UNREGISTERED = (
    "Failed to prepare dynamic resources: get gRPC client for DRA driver "
    f"{NVIDIA_DRIVER}: DRA driver {NVIDIA_DRIVER} is not registered"
)


def is_driver(pod: Pod) -> bool:
    return any("dra-driver-nvidia-gpu" in image for image in pod.images)


@decision
def answers(neighbours: list[Pod]) -> bool:
    return any(is_driver(pod) and pod.healthy for pod in neighbours)


@decision
def slots_prepared(resource_claim: Obj, pod: Pod) -> list[int]:
    results = resource_claim.get("status", "allocation", "devices", "results", default=[])
    return [int(each["device"].removeprefix("gpu-")) for each in results]


def prepare(world: World, pod: Pod, node: Node, neighbours: list[Pod]) -> list[str] | None:
    """The ids of the GPUs in the pod's ResourceClaims; None while they cannot be prepared."""
    if not answers(neighbours):
        world.say("kubelet", pod, "FailedPrepareDynamicResources", UNREGISTERED, True)
        return None
    known = world.by_name(kinds.RESOURCE_CLAIM)
    reserved = [
        each
        for name in pod.resource_claims
        if (each := known.get(f"{pod.namespace}/{name}"))
        and any(user["uid"] == pod.uid for user in each.status.get("reservedFor", []))
    ]
    if len(reserved) < len(pod.spec["resourceClaims"]):
        return None
    slots = (slot for each in reserved for slot in slots_prepared(each, pod))
    return [cloud.device_id(node, NVIDIA_GPU, slot) for slot in slots]


def slice_manifest(node: Node) -> Json:
    version = ".".join(str(int(part)) for part in cloud.image_on(node).gpu_driver.split("."))
    common = {"type": {"string": "gpu"}, "driverVersion": {"version": version}}
    return {
        "apiVersion": kinds.RESOURCE_SLICE.api_version,
        "kind": kinds.RESOURCE_SLICE.name,
        "metadata": {"name": f"{node.name}-{NVIDIA_DRIVER}", "ownerReferences": [node.reference]},
        "spec": {
            "driver": NVIDIA_DRIVER,
            "nodeName": node.name,
            "pool": {"name": node.name, "generation": 1, "resourceSliceCount": 1},
            "devices": [
                {"name": f"gpu-{slot}", "attributes": common | {"uuid": {"string": id}}}
                for slot, id in enumerate(cloud.gpu_ids(node))
            ],
        },
    }


class ClaimDriver(Controller):
    """Publishes ResourceSlices. Each outlasts the driver's pod, and is deleted with its node."""

    period = 0.5

    def catch_up(self) -> None:
        templates = map(pod_template, self.world.all(kinds.DAEMON_SET))
        specs = [each.spec for each in templates if is_driver(each)]
        nodes = self.world.all(kinds.NODE)
        # A new node is still tainted as not ready.
        self._publish(n for n in nodes if any(reaches(spec, n.labels, []) for spec in specs))

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        self._publish(node for node in self.world.all(kinds.NODE) if answers(placed[node.name]))

    def _publish(self, nodes: Iterable[Node]) -> None:
        published = {each.spec["nodeName"] for each in self.world.all(kinds.RESOURCE_SLICE)}
        for node in (each for each in nodes if not cloud.has_real_kubelet(each)):
            if node.name not in published and cloud.has_driver(node, NVIDIA_GPU):
                with self.world.tolerant():
                    self.world.create(slice_manifest(node))
