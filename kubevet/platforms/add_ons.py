"""The add-ons that bear on a cluster's promises, known by their workloads' names and images."""

import re
from collections.abc import Iterable, Iterator

from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj

ROLES = {
    "Autoscaler": r"karpenter|cluster-autoscaler",
    "CNI": (
        r"aws-node$|amazon-k8s-cni|azure-cni|azure-cns|calico-node|canal|cilium(-agent)?$|anetd"
        r"|netd$|flannel|ovnkube-node|antrea-agent|weave-net|kube-router|kindnet"
    ),
    "Device plugin": r"device-plugin|dra-driver",
    "Operator": r"(gpu|neuron|network|habana-ai|tigera|nfd|feature-discovery)-operator$",
    "Storage driver": r"(?<!store-)csi\b|pdcsi|local-path-provisioner|longhorn-manager",
}
_SIDECARS = re.compile(
    r"(csi-)?(attacher|provisioner|resizer|snapshotter|node-driver-registrar|livenessprobe)"
)


def add_ons(workloads: Iterable[Obj]) -> Iterator[tuple[str, str, str]]:
    """Yield the role, name and version of each DaemonSet or Deployment that is an add-on."""
    for workload in workloads:
        containers = pod_template(workload).spec.get("containers", [])
        images = [each.get("image", "") for each in containers]
        images = [each for each in images if not _SIDECARS.fullmatch(_repository(each))] or images
        for role, pattern in ROLES.items():
            own = [each for each in images if re.search(pattern, _repository(each))]
            if images and (own or re.search(pattern, workload.name)):
                yield role, workload.qualified, _version((own or images)[0])
                break


def _repository(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def _version(image: str) -> str:
    """Return the image's tag, or else the start of its digest."""
    name, _, digest = image.partition("@")
    return name.rpartition("/")[2].partition(":")[2] or digest[: len("sha256:") + 12] or "latest"
