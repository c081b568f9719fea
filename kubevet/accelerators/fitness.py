"""A GPU's driver version and health as its pod sees them, and its exporter's metrics."""

from collections.abc import Iterable

from kubevet.accelerators import probes
from kubevet.accelerators.components import is_exporter
from kubevet.accelerators.published import PublishedDevice, devices_in
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.diagnosis.containers import in_trouble
from kubevet.diagnosis.links import Findings, Link, broken, link
from kubevet.diagnosis.nodes import version_numbers
from kubevet.diagnosis.snapshot import Snapshot

SIGNS = {
    "ecc": "uncorrected memory errors",
    "remap": "a pending row remap",
    "remap-failure": "a failed row remap",
    "slowdown": "a hardware slowdown",
}
"""The keys are the names that templates/scripts/health.sh reports."""
_HEALTHY = ("0", "No", "NotActive")


def advertised_driver(node: Node, devices: Iterable[PublishedDevice]) -> str:
    """Read the version from the node's ResourceSlices, or from feature discovery's labels."""
    parts = (
        node.labels.get(f"nvidia.com/cuda.driver.{each}") for each in ("major", "minor", "rev")
    )
    in_slices = (each.driver_version for each in devices if each.node == node.name)
    labelled = node.labels.get("nvidia.com/cuda.driver-version.full")
    return next(filter(None, in_slices), labelled or ".".join(filter(None, parts)))


def wrong_driver(pod: Pod, advertised: str, least: str | None) -> str | None:
    """Versions are compared as numbers, since a ResourceSlice writes 580.95.05 as 580.95.5."""
    if not (seen := probes.driver_seen(pod)):
        return f"pod {pod.name} sees no driver"
    if least and version_numbers(seen) < version_numbers(least):
        return f"pod {pod.name} sees driver {seen}, and gpu.min_driver is {least}"
    if any(
        a != b for a, b in zip(version_numbers(seen), version_numbers(advertised), strict=False)
    ):
        return f"pod {pod.name} sees driver {seen}, and node {pod.node} advertises {advertised}"
    return None


def driver_version(least: str | None) -> Link:
    @link("driver-version", "Upgrade the node's image or driver, or restart what advertises it.")
    def inspect(snapshot: Snapshot) -> Findings:
        devices = devices_in(snapshot.of(kinds.RESOURCE_SLICE))
        for node in snapshot.of(kinds.NODE):
            for pod in filter(snapshot.own, snapshot.on(node)):
                if wrong := wrong_driver(pod, advertised_driver(node, devices), least):
                    yield broken(wrong)

    return inspect


def answers(pod: Pod) -> dict[str, str]:
    """Return the value of each sign that this GPU and its driver report."""
    pairs = (word.partition("=") for word in probes.reported(pod, probes.HEALTH) or ())
    return {name: value for name, _, value in pairs if value and name in SIGNS}


def ailments(pod: Pod) -> list[str]:
    return [
        f"{SIGNS[name]} ({value})" if value.isdecimal() else SIGNS[name]
        for name, value in answers(pod).items()
        if value not in _HEALTHY
    ]


@link(
    "device-healthy",
    "Drain that node and reset its GPU. Replace the node if that does not help.",
)
def device_healthy(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if found := ailments(pod):
            gpu = " ".join(probes.devices_seen(pod) or ())
            yield broken(f"the GPU on node {pod.node} reports {' and '.join(found)}", gpu)


@link("gpu-exported", "Read the exporter's log, and check its list of counters.", kinds.POD)
def gpu_exported(snapshot: Snapshot) -> Findings:
    for pod in snapshot.of(kinds.POD):
        if pod.daemon and is_exporter(pod.name, pod) and not pod.healthy:
            yield in_trouble(snapshot, pod, f"the exporter {pod.qualified} is not running")
        if probes.reported(pod, probes.METRICS) == []:
            yield broken(
                f"the exporter on node {pod.node} has no metric of the workload's GPU", pods=[pod]
            )
