"""Links from a node's hardware to a device inside a container."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from kubevet.cluster import kinds
from kubevet.cluster.names import NEURON_CORE, NVIDIA_GPU, POD_ENI
from kubevet.cluster.objects import Node, Pod
from kubevet.diagnosis.links import Findings, broken, link, ok
from kubevet.diagnosis.pods import pull_trouble
from kubevet.diagnosis.snapshot import Snapshot

PROBE = "devices"
AZURE_GPU_SERIES = "Standard_N"
_NETWORK = (POD_ENI, "vpc.amazonaws.com/PrivateIPv4Address")
OPERATOR_APPS = (
    "gpu-operator",
    "nvidia-driver-daemonset",
    "nvidia-container-toolkit-daemonset",
    "nvidia-device-plugin-daemonset",
    "nvidia-operator-validator",
    "nvidia-cuda-validator",
    "gpu-feature-discovery",
    "nvidia-dcgm-exporter",
)

# kubernetes/autoscaler 1.34.3, cluster-autoscaler/cloudprovider/azure/azure_instance_types.go
_AZURE_GPUS = {
    f"Standard_{size}": count
    for count, sizes in {
        1: "NC4as_T4_v3 NC8as_T4_v3 NC16as_T4_v3 NC6s_v3 NC24ads_A100_v4 NC40ads_H100_v5"
        " NV6ads_A10_v5 NV36ads_A10_v5 NV12s_v3",
        2: "NC12s_v3 NC48ads_A100_v4 NC80adis_H100_v5 NV72ads_A10_v5 NV24s_v3",
        4: "NC64as_T4_v3 NC24s_v3 NC96ads_A100_v4 NV48s_v3",
        8: "ND40rs_v2 ND96asr_v4 ND96amsr_A100_v4 ND96isr_H100_v5 ND96isr_H200_v5",
    }.items()
    for size in sizes.split()
}


def built_in(node: Node, claim: Node | None, resource: str) -> int | None:
    """How many of the device the node should offer; None if nothing says."""
    count = claim.allocatable.get(resource) if claim else None
    if resource != NVIDIA_GPU:
        return int(count) if count else None
    labels = node.labels
    if labels.get("nvidia.com/mig.config", "all-disabled") != "all-disabled":
        return None
    found = count or _AZURE_GPUS.get(node.instance_type) or labels.get("nvidia.com/gpu.count")
    return int(found) * int(labels.get("nvidia.com/gpu.replicas", 1)) if found else None


def devices_seen(pod: Pod) -> list[str] | None:
    """What the pod's device probe reported; None if it has not."""
    label, _, found = pod.ended(PROBE).get("message", "").partition(":")
    return found.split() if label == "devices" else None


def devices_asked(pod: Pod) -> dict[str, int]:
    return {
        name: int(n) for name, n in pod.requests.items() if "/" in name and name not in _NETWORK
    }


def wrong_view(pod: Pod) -> str | None:
    """How the pod's report differs from its request. Cores show only as their whole device."""
    seen, asked = devices_seen(pod) or [], devices_asked(pod)
    count = sum(asked.values())
    if bool(seen) if NEURON_CORE in asked else len(seen) == count:
        return None
    return f"pod {pod.name} asked for {count} device(s) and sees {' '.join(seen) or 'none'}"


def _needs(snapshot: Snapshot) -> Iterator[tuple[Node, str]]:
    resources = {name for pod in snapshot.pods for name in pod.requests if "/" in name}
    used = {pod.node for pod in snapshot.pods}
    for node in snapshot.of(kinds.NODE):
        if snapshot.pending or node.name in used:
            yield from ((node, resource) for resource in sorted(resources))


_size_link = link(
    "machine-size", f"Give the GPU pool a {AZURE_GPU_SERIES} size, or correct azure.selector."
)


def _without_gpu(nodes: Iterable[Node]) -> Findings:
    for node in nodes:
        azure = node.spec.get("providerID", "").startswith("azure:")
        if azure and (size := node.instance_type) and not size.startswith(AZURE_GPU_SERIES):
            yield broken(f"node {node.name} is a {size}, which has no GPU")


@_size_link
def machine_size(snapshot: Snapshot) -> Findings:
    return _without_gpu(node for node, resource in _needs(snapshot) if resource == NVIDIA_GPU)


@_size_link
def pool_size(snapshot: Snapshot) -> Findings:
    """For a step that judges the machines themselves, perhaps before any pod has been made."""
    return _without_gpu(snapshot.of(kinds.NODE))


def manages_devices(pod: Pod) -> bool:
    plugin = any("device-plugin" in image for image in pod.images)
    return plugin or pod.labels.get("app") in OPERATOR_APPS


@link("plugin-running", "Check the device plugin's image, tolerations and log, and the driver.")
def plugin_running(snapshot: Snapshot) -> Findings:
    for node, resource in _needs(snapshot):
        plugins = list(filter(manages_devices, snapshot.on(node)))
        offered = node.allocatable.get(resource) or resource in _NETWORK
        for pod in plugins:
            if pod.healthy or pod.phase == "Succeeded":
                yield ok(f"device plugin {pod.name} runs", pod.condition("Ready").since)
            elif not offered:
                evidence, final = pull_trouble(snapshot, pod)
                text = f"device plugin {pod.qualified} is not running"
                yield broken(text, *evidence or [pod.summary], final=final)
        # Bottlerocket has NVIDIA's plugin in its image.
        image = node.get("status", "nodeInfo", "osImage", default="")
        if not (plugins or offered or ("Bottlerocket" in image and resource == NVIDIA_GPU)):
            yield broken(f"no device plugin has reached node {node.name}")


@link("resource-offered", "Does the node's image have the driver, and support, for this family?")
def resource_offered(snapshot: Snapshot) -> Findings:
    for node, resource in _needs(snapshot):
        offered = node.allocatable.get(resource, 0)
        expected = built_in(node, snapshot.claim_of(node), resource)
        if offered and (resource in _NETWORK or expected in (None, offered)):
            yield ok(f"node {node.name} offers {offered} {resource}")
        else:
            yield broken(
                f"node {node.name} offers {offered} {resource}",
                f"it is a {node.instance_type}" + (f", which has {expected}" if expected else ""),
                f"it runs {node.get('status', 'nodeInfo', 'osImage') or 'an unknown image'}",
                *snapshot.warnings(node),
            )


@link("device-allocated", "A device on that node may be dead: read the plugin's log and dmesg.")
def device_allocated(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if pod.status.get("reason") == "UnexpectedAdmissionError":
            yield broken(f"node {pod.node} could not hand over a device", pod.summary, final=True)


@link("device-visible", "Check the container runtime's device configuration on that node.")
def device_visible(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if devices_seen(pod) is not None:
            wrong = wrong_view(pod)
            yield broken(wrong) if wrong else ok(f"pod {pod.name} sees what it asked for")


@link("device-exclusive", "Is time-slicing or MPS switched on in the device plugin?")
def device_exclusive(snapshot: Snapshot) -> Findings:
    for one, other in combinations(filter(devices_asked, snapshot.of(kinds.POD)), 2):
        shared = set(devices_seen(one) or ()) & set(devices_seen(other) or ())
        if shared and one.node == other.node:
            yield broken(f"pods {one.name} and {other.name} see the same device", *shared)


@link(
    "device-kept", "A systemd reload can take devices from running containers; check the runtime."
)
def device_kept(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if pod.running and devices_seen(pod) and not pod.ready:
            failures = snapshot.events(pod, "Unhealthy")[-1:]
            yield broken(f"pod {pod.name} no longer sees its device", *failures)
