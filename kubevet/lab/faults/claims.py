"""Faults between a ResourceClaim and the GPU in a container."""

from copy import deepcopy

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.faults.seeding import is_plugin, without
from kubevet.lab.standins import claim_driver, fitting, seed
from kubevet.lab.standins.endpoints import admission_patch
from kubevet.lab.standins.world import World


def _next_gpu(real: Wrapper, resource_claim: Obj, pod: Pod) -> list[int]:
    return [slot + 1 for slot in real(resource_claim, pod)]


def _first_user_only(real: Wrapper, resource_claim: Obj, pod: Pod) -> object:
    first = resource_claim.status["reservedFor"][0]["uid"] == pod.uid
    return real(resource_claim, pod) if first else []


def _drops_selectors(real: Wrapper, world: World, request: Json) -> object:
    if request["kind"]["kind"] != kinds.RESOURCE_CLAIM.name:
        return real(world, request)
    return [{"op": "add", "path": "/spec/devices/requests/0/exactly/selectors", "value": []}]


def _new_node_would_do(_: Wrapper, pod: Pod, node: str) -> bool:
    return not pod.spec.get("resourceClaims") or node == "template"


def _plugin_reaches_claimed(real: Wrapper, *arguments: object) -> list[Json]:
    found: list[Json] = real(*arguments)
    driver = next((each for each in found if "dra-driver" in each["metadata"]["name"]), None)
    if not driver:
        return found
    selector = driver["spec"]["template"]["spec"]["nodeSelector"]
    plugins = [deepcopy(each) for each in found if is_plugin(each)]
    for plugin in plugins:
        plugin["metadata"]["name"] += "-old"
        plugin["spec"]["template"]["spec"] |= {"affinity": {}, "nodeSelector": selector}
    return [*found, *plugins]


FAULTS = [
    Fault(
        "device-class-missing",
        "The DRA driver publishes GPUs, and no DeviceClass selects them",
        {seed.objects: without(lambda each: each["kind"] == "DeviceClass")},
    ),
    Fault(
        "claim-driver-dead",
        "The DRA driver does not answer the kubelet, and its ResourceSlices stay",
        {claim_driver.answers: always(False)},
        "kubernetes/kubernetes#141912",
    ),
    Fault(
        "claim-gets-wrong-gpu",
        "The DRA driver hands over another GPU than was allocated",
        {claim_driver.slots_prepared: _next_gpu},
    ),
    Fault(
        "claim-prepared-once",
        "Of the pods that share a ResourceClaim, only the first gets its GPU",
        {claim_driver.slots_prepared: _first_user_only},
    ),
    Fault(
        "claim-selector-dropped",
        "A webhook takes the selectors out of ResourceClaims",
        {admission_patch: _drops_selectors},
        manifests=lambda: [
            seed.webhook("claim-defaults", kinds.RESOURCE_CLAIM.group, "resourceclaims", "CREATE")
        ],
    ),
    Fault(
        "launches-for-any-claim",
        "The autoscaler assumes that a new node would satisfy any ResourceClaim",
        {fitting.meets_resource_claims: _new_node_would_do},
    ),
    Fault(
        "claims-never-released",
        "No controller frees the ResourceClaim of a pod that has ended",
        controller_off="resourceclaim-controller",
    ),
    Fault(
        "plugin-beside-driver",
        "An old device plugin still runs on the nodes that serve ResourceClaims",
        {seed.objects: _plugin_reaches_claimed},
        must_settle=True,
    ),
]
