"""Faults and healthy variants in zones, zonal volumes, spreading and static NodePools."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME, INSTANCE_TYPE
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.quantities import GI, quantity
from kubevet.cluster.selectors import PREFERRED
from kubevet.lab.catalog import ZONE_LABEL
from kubevet.lab.faults.fault import Fault, Wrapper, always, once
from kubevet.lab.faults.seeding import is_pool, new
from kubevet.lab.platforms import LabPlatform
from kubevet.lab.standins import cloud, seed, volumes
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.endpoints import admission_patch
from kubevet.lab.standins.world import World

_STARTING_SECONDS = 8
_AUTO_DRIVER = "ebs.csi.eks.amazonaws.com"


def _spreading(*, unless_it_has_rules: bool) -> Wrapper:
    """Makes each pod with an `app` label prefer a host that has no other pod of that app."""

    def patch(real: Wrapper, world: World, request: Json) -> list[Json]:
        changes, pod = list(real(world, request)), request["object"]
        app, affinity = dig(pod, "metadata", "labels", "app"), dig(pod, "spec", "affinity") or {}
        has_rules = "podAntiAffinity" in affinity or "topologySpreadConstraints" in pod["spec"]
        if not app or (has_rules and unless_it_has_rules):
            return changes
        term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
        preferred = {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}
        apart = {"podAntiAffinity": affinity.get("podAntiAffinity", {}) | preferred}
        spread = term | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        return [
            *changes,
            {"op": "add", "path": "/spec/affinity", "value": affinity | apart},
            {"op": "add", "path": "/spec/topologySpreadConstraints", "value": [spread]},
        ]

    return patch


def _with_static_pool(real: Wrapper, *arguments: object) -> list[Json]:
    """The static NodePool is like the first other one, and sorts before it."""
    found: list[Json] = real(*arguments)
    pool = deepcopy(next(filter(is_pool, found)))
    pool["metadata"] = {"name": "baseline"}
    pool["spec"] = {"replicas": 3, "template": pool["spec"]["template"]}
    return [*found, pool]


def _at_least_4gi(real: Wrapper, volume_claim: Obj) -> object:
    size = volume_claim.spec["resources"]["requests"]["storage"]
    too_small = f"InvalidArgument: the disk size cannot be smaller than 4 GB, and is {size}"
    return too_small if quantity(size) < 4 * GI else real(volume_claim)


def _with_agents(
    real: Wrapper, platform: LabPlatform, components: Sequence[str], version: str
) -> list[Json]:
    labels = {INSTANCE_TYPE: "k3s", ZONE_LABEL: None}
    agent = Machine.described({"type": "server", "image": "k3s", "cloud": "k3s", "labels": labels})
    agents = (cloud.node_manifest(agent, version, f"agent-{n}") for n in range(2))
    return [*real(platform, components, version), *agents]


def _slow_the_cloud(world: World) -> None:
    world.launch_delay = _STARTING_SECONDS


def _in_tree_class() -> list[Json]:
    fields = {"provisioner": volumes.IN_TREE_EBS, "volumeBindingMode": "WaitForFirstConsumer"}
    return [new(kinds.STORAGE_CLASS, {"name": "gp2"}, **fields)]


def _beside_auto_modes_driver() -> list[Json]:
    return [*_in_tree_class(), new(kinds.CSI_DRIVER, {"name": _AUTO_DRIVER}, spec={})]


_IN_TREE = Fault(
    "in-tree-class",
    "Volumes come from the in-tree class gp2, which the EBS driver serves",
    manifests=_in_tree_class,
    settings={"cleanup": {"storage_class": "gp2"}},
)

FAULTS = [
    Fault(
        "zones-as-shipped",
        "The platform is unchanged, with its nodes and volumes in three zones",
    ),
    Fault(
        "static-pool",
        "A static NodePool keeps three nodes, one in each zone",
        {seed.objects: _with_static_pool},
        must_settle=True,
    ),
    Fault(
        "safeguards-spread-pods",
        "Admission spreads the pods that have no rule on spreading, as AKS's safeguards do",
        {admission_patch: _spreading(unless_it_has_rules=True)},
    ),
    Fault(
        "policy-spreads-all-pods",
        "Admission gives every pod a preference for a host of its own",
        {admission_patch: _spreading(unless_it_has_rules=False)},
    ),
    Fault(
        "disks-have-a-minimum",
        "The storage class makes no disk under 4 GiB, as with Hyperdisk",
        {volumes.provisioning_error: _at_least_4gi},
        "kubernetes-sigs/gcp-compute-persistent-disk-csi-driver#2038",
    ),
    Fault(
        "launch-outlasts-volume-move",
        "A node takes longer to start than a volume may take to move",
        extra_controller=once(_slow_the_cloud),
        settings={"timeouts": {"volume_move": f"{_STARTING_SECONDS - 1}s"}},
    ),
    Fault(
        "local-path-with-agents",
        "k3s has two agent nodes, and each volume is a folder on one node",
        {seed.objects: _with_agents},
    ),
    _IN_TREE,
    replace(
        _IN_TREE,
        name="class-has-no-driver",
        summary="Volumes come from the in-tree class gp2, which Auto Mode's driver does not serve",
        overrides={volumes.is_installed: lambda _, driver: driver == _AUTO_DRIVER},
        manifests=_beside_auto_modes_driver,
    ),
    replace(
        _IN_TREE,
        name="in-tree-stays-attached",
        summary="A volume of the in-tree class gp2 is never detached",
        overrides={volumes.detaches: always(False)},
    ),
]
