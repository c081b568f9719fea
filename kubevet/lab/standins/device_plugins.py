"""Device plugins: a node offers a device because a plugin that could work there is running."""

from dataclasses import dataclass

from kubevet.accelerators.names import AMD_GPU, EFA, GAUDI, NEURON, NEURON_CORE, NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod, dig
from kubevet.lab.standins import cloud
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, World

SOCKETS = "/var/lib/kubelet/device-plugins"


@dataclass(frozen=True)
class Plugin:
    image: str
    resources: tuple[str, ...]
    paths: tuple[str, ...] = ()
    privileged: bool = False
    host_network: bool = False
    patches_node: bool = False


PLUGINS = (
    Plugin("nvidia/k8s-device-plugin", (NVIDIA_GPU,)),
    Plugin("nvidia-gpu-device-plugin", (NVIDIA_GPU,), ("/dev",), privileged=True),
    Plugin("neuron-device-plugin", (NEURON, NEURON_CORE), ("/run",), patches_node=True),
    Plugin("rocm/k8s-device-plugin", (AMD_GPU,), ("/sys",), privileged=True),
    Plugin("docker-k8s-device-plugin", (GAUDI,), privileged=True),
    Plugin("aws-efa-k8s-device-plugin", (EFA,), ("/dev/infiniband",), True, host_network=True),
)
OFFERED = {resource for plugin in PLUGINS for resource in plugin.resources}


def plugin_in(pod: Pod) -> Plugin | None:
    return next((p for p in PLUGINS if any(p.image in image for image in pod.images)), None)


@decision
def built_in(node: Node, resource: str) -> bool:
    return resource in cloud.image_on(node).plugins


def could_register(pod: Pod, node: Node) -> bool:
    plugin = plugin_in(pod)
    assert plugin
    shown = cloud.image_on(node).gpus_shown if NVIDIA_GPU in plugin.resources else ""
    paths = {dig(volume, "hostPath", "path") for volume in pod.spec.get("volumes", [])}
    privileged = any(dig(each, "securityContext", "privileged") for each in pod.containers)
    needs_privileges = plugin.privileged or shown == "hardened"
    return (
        pod.healthy
        and (shown != "by-class" or pod.spec.get("runtimeClassName") == "nvidia")
        and {SOCKETS, *plugin.paths} <= paths
        and (privileged or not needs_privileges)
        and (pod.spec.get("hostNetwork", False) or not plugin.host_network)
    )


@decision
def devices_offered(resource: str, node: Node, pods: list[Pod]) -> int:
    """Two plugins for one resource fight over its socket, and so offer nothing."""
    in_image = built_in(node, resource) and cloud.image_on(node).has_gpu_library
    registered = in_image + sum(could_register(pod, node) for pod in pods)
    type = cloud.hardware(node)
    if not (type and cloud.has_driver(node, resource) and registered == 1):
        return 0
    if resource == NVIDIA_GPU:
        return cloud.gpus_in(node) * cloud.image_on(node).shares
    return type.devices.get(resource, 0)


@decision
def devices_healthy(resource: str, count: int) -> int:
    return count


class DevicePlugins(Controller):
    watches = (kinds.POD, kinds.NODE)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._authorised: set[str] = set()

    def catch_up(self) -> None:
        self.reconcile()

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        for node in self.world.all(kinds.NODE):
            if node.parked or cloud.has_real_kubelet(node) or not (type := cloud.hardware(node)):
                continue
            capacity, allocatable = {}, {}
            for resource in OFFERED & type.devices.keys():
                count = self.count(resource, node, placed[node.name])
                name = cloud.image_on(node).gpu_resource if resource == NVIDIA_GPU else resource
                # When a plugin stops, the kubelet leaves the capacity as it was.
                if count and count != node.capacity.get(name):
                    capacity[name] = str(count)
                healthy = devices_healthy(resource, count)
                if name in capacity or healthy != node.allocatable.get(name, 0):
                    allocatable[name] = str(healthy)
            if allocatable:
                with self.world.tolerant():
                    status = {"capacity": capacity, "allocatable": allocatable}
                    self.world.set_status(node, status, locked=False)

    def count(self, resource: str, node: Node, pods: list[Pod]) -> int:
        """Count the devices that the node should offer, with those pods on it."""
        return devices_offered(resource, node, [pod for pod in pods if self._serves(pod, resource)])

    def _serves(self, pod: Pod, resource: str) -> bool:
        if not (plugin := plugin_in(pod)) or resource not in plugin.resources:
            return False
        if plugin.patches_node and pod.running and pod.uid not in self._authorised:
            user = f"system:serviceaccount:{pod.namespace}:{pod.spec['serviceAccountName']}"
            asked = {"verb": "patch", "resource": "nodes", "subresource": "status"}
            path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
            body = {"spec": {"user": user, "resourceAttributes": asked}}
            if not self.world.client.request("POST", path, body)["status"]["allowed"]:
                return False
            self._authorised.add(pod.uid)
        return True
