"""The stand-ins by name, and what each one simulates."""

from collections.abc import Iterable

from kubevet.errors import KubevetError, nearest

COMPONENTS = {
    "kubelet": "nodes and their kubelets (no container runs)",
    "provisioner": "Karpenter and its cloud",
    "cluster-autoscaler": "cluster-autoscaler and its node groups",
    "device-plugins": "accelerators, drivers and device plugins",
    "claim-driver": "NVIDIA's driver for resource claims",
    "neuron-scheduler": "the Neuron scheduler",
    "vpc-resource-controller": "the VPC resource controller and the network",
    "auto-groups": "Auto Mode's security groups for pods",
    "queue": "Kueue",
    "volumes": "the storage driver and its disks",
}
CONTROL_PLANE = "the control plane (etcd, API server, scheduler and controller manager)"
NOT_MODELLED = "the lab does not model"
"""The start of a stand-in's refusal. A run skips a scenario that gets this message."""
ABOUT = ("kubevet-lab", "kube-public")
"""The ConfigMap in which a lab lists what it simulates, for the reports of any run on it."""
LAUNCH_KEY, UNNEEDED_KEY = "launch-seconds", "unneeded-seconds"
"""Under these keys it has the delays of the stand-in autoscalers, for the estimate."""


def running(without: Iterable[str]) -> list[str]:
    if unknown := set(without) - COMPONENTS.keys():
        name = min(unknown)
        raise KubevetError(f"The lab has no component {name!r}. {nearest(name, COMPONENTS)}")
    return [name for name in COMPONENTS if name not in without]
