"""The clusters that a lab can imitate. Each is a YAML file of nodes, objects and stand-ins."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import kinds
from kubevet.cluster.manifests import read_yaml
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.errors import KubevetError, nearest
from kubevet.lab import catalog, kueue
from kubevet.platforms.aks.names import AKS_CLASS
from kubevet.platforms.eks.names import (
    AUTO_CLASS,
    AUTO_POLICY,
    EC2_CLASS,
    ENI_CONFIG,
    GROUP_POLICY,
    NODE_GROUP,
)

HERE = Path(__file__).parent
NAMES = (
    *("mixed", "eks-karpenter", "eks-auto", "eks-node-groups"),
    *("aks", "aks-nap", "gke", "openshift", "k3s"),
    *("time-sliced", "mig", "claims"),
)
_SCC = "SecurityContextConstraints"
CONFIG_POOL = Kind(
    "machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", False, Obj
)
CLUSTER_VERSION = Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False, Obj)
_KINDS: list[Kind[Obj]] = [
    *(kinds.NODE_POOL, kinds.NODE_CLAIM, EC2_CLASS, AUTO_CLASS, AKS_CLASS),
    *kueue.KINDS,
    *(GROUP_POLICY, ENI_CONFIG, GPU_POLICY, CONFIG_POOL, CLUSTER_VERSION),
    Kind("security.openshift.io/v1", _SCC, _SCC.lower(), False, Obj),
]
# The stand-ins act within a second, where the real controllers take half a minute.
_SHORT_WINDOWS = {"quiet": "2s", "consolidation": "5s", "grace": "8s"}
_SERVED = "lab.invalid/gpus"
"""The team's label for how a node serves its GPUs."""
_SETTINGS = {
    "mixed": {
        "allow": ["disruptive", "expensive", "cni", "synthetic-nodes"],
        "accelerators": ["neuron", "efa"],
        "max_nodes": 200,
        "preview": {"files": [str(HERE / "mixed-change.yaml")], "max_replaced": "100%"},
        "machines": {"selector": f"{NODE_GROUP}=system"},
        "gpu": {
            "selector": f"{NODE_GROUP}=gpu",
            "extra_selector": _SERVED,
            "systems": ["bottlerocket"],
            "min_driver": "570",
            "image": catalog.TEAM_IMAGE,
            "command": ["python", "-c", "import torch; torch.ones(1).cuda()"],
        },
        "neuron": {"image": catalog.OTHER_TEAM_IMAGE},
        "efa": {"image": catalog.OTHER_TEAM_IMAGE},
        "amd": {
            "ami": catalog.AMD_IMAGE,
            "image": catalog.OTHER_TEAM_IMAGE,
            "user_data": str(HERE / "amd-user-data.sh.j2"),
        },
        "gaudi": {"ami": catalog.GAUDI_IMAGE, "image": catalog.OTHER_TEAM_IMAGE},
        "security_groups": {
            "ids": list(catalog.POD_GROUPS),
            "target": next(iter(catalog.GUARDED)),
            "closed": catalog.CLOSED_GROUP,
        },
        "cloud": {"provider": "aws"},
        "upgrade": {"node_repair": True},
        "eviction": {"large_image": catalog.LARGE_IMAGE},
        # Not `default`, which discovery would choose, and where other teams' pods also land.
        "cleanup": {"pool": "batch", "selector": f"{NODE_GROUP}=workers"},
    }
}


@dataclass(frozen=True)
class LabPlatform:
    name: str
    summary: str
    components: list[str]
    kinds: list[Kind[Obj]]
    """The custom resource kinds that the platform serves."""
    objects: dict[str, list[Json]]
    """The objects to create, by the component that they belong to."""
    nodes: dict[str, Json] = field(default_factory=dict)
    """The nodes that no autoscaler manages."""
    groups: list[Json] = field(default_factory=list)
    """The node groups that cluster-autoscaler scales, in the order in which it tries them."""
    must_settle: bool = True

    def without_claims(self) -> "LabPlatform":
        """The platform without what needs ResourceClaims, for Kubernetes before 1.34."""
        components = [c for c in self.components if c not in ("claim-driver", "auto-groups")]
        return replace(self, components=components)

    def without_claimed_gpus(self) -> "LabPlatform":
        """The platform without the node groups whose GPUs need the DRA driver."""
        groups = [g for g in self.groups if g["machine"]["labels"].get(_SERVED) != "claimed"]
        return replace(self, groups=groups)

    def settings(self, launch_delay: float) -> Json:
        """The settings that a team would write: only what discovery cannot find."""
        expiry = f"{max(18, round(launch_delay) + 16)}s"  # A node must join before it expires.
        return {"hold": _SHORT_WINDOWS | {"expiry": expiry}} | _SETTINGS.get(self.name, {})


def named(name: str) -> LabPlatform:
    """Load a platform. A plain name among its objects refers to that entry of parts.yaml."""
    if name not in NAMES:
        hint = f"{nearest(name, NAMES)} `kubevet lab platforms` lists them."
        raise KubevetError(f"The lab has no platform {name!r}. {hint}")
    (data,), (parts,) = (read_yaml((HERE / f"{n}.yaml").read_bytes()) for n in (name, "parts"))
    objects = {
        component: [parts[each] if isinstance(each, str) else each for each in listed]
        for component, listed in data["objects"].items()
    }
    served = [kind for kind in _KINDS if kind.name in data.get("kinds", [])]
    if "auto-groups" in data["components"]:
        served.append(AUTO_POLICY)
    return LabPlatform(name, **data | {"objects": objects, "kinds": served})
