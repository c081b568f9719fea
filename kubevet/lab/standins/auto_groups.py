"""EKS Auto Mode's security groups for pods, as far as the EKS User Guide describes them.

The guide does not say what the devices look like, so here all nodes share one list of them.
"""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.lab import catalog
from kubevet.lab.standins import vpc
from kubevet.lab.standins.branches import Branches, branch_id
from kubevet.lab.standins.world import Controller, World, holds, with_conditions
from kubevet.platforms.eks.names import AUTO_POLICY, CREATION_FAILED, RESOLVED
from kubevet.platforms.eks.policies import groups_named, is_selected

DRIVER, ENTRY = "branches.lab.invalid", "branch-interface"
_HEAD = {"apiVersion": kinds.RESOURCE_CLAIM.api_version}


def policy_of(pod: Pod) -> str:
    entries = (each for each in pod.spec.get("resourceClaims", []) if each["name"] == ENTRY)
    return next((each["resourceClaimTemplateName"] for each in entries), "")


def interface_of(world: World, pod: Pod) -> Json:
    made = world.inventory.get(branch_id(pod))
    return {"eniId": made.id, "privateIp": made.address} if made else {}


def mutate(world: World, request: Json) -> list[Json]:
    pod = kinds.POD(request["object"])
    pod.namespace = request["namespace"]
    account = vpc.account_of(world, pod)
    for policy in world.all(AUTO_POLICY):
        if not is_selected(policy, pod, account):
            continue
        if vpc.webhook_marks(pod, groups_named(policy), request["dryRun"]):
            resource_claim = {"name": ENTRY, "resourceClaimTemplateName": policy.name}
            return [{"op": "add", "path": "/spec/resourceClaims", "value": [resource_claim]}]
    return []


class AutoGroups(Controller):
    watches = (AUTO_POLICY, kinds.POD)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._branches = Branches(world)

    def catch_up(self) -> None:
        devices = [{"name": f"branch-{number}"} for number in range(128)]
        pool = {"name": DRIVER, "generation": 1, "resourceSliceCount": 1}
        specs = {
            "DeviceClass": {"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]},
            "ResourceSlice": {"driver": DRIVER, "allNodes": True, "pool": pool, "devices": devices},
        }
        for kind, spec in specs.items():
            self.world.create(_HEAD | {"kind": kind, "metadata": {"name": DRIVER}, "spec": spec})

    def reconcile(self) -> None:
        world = self.world
        self._branches.collect()
        for new in (each for each in world.all(AUTO_POLICY) if not each.status):
            with world.tolerant():
                self._resolve(new)
        policies, nodes = world.by_name(AUTO_POLICY), world.by_name(kinds.NODE)
        for pod in world.all(kinds.POD):
            policy, node = policies.get(f"{pod.namespace}/{policy_of(pod)}"), nodes.get(pod.node)
            if not (policy and node) or self._branches.of(pod) or pod.finished:
                continue
            if error := vpc.allocation_error(pod, node):
                for name in pod.resource_claims:
                    resource_claim = world.client.find(kinds.RESOURCE_CLAIM, name, pod.namespace)
                    if resource_claim:
                        world.say("eks-auto-mode", resource_claim, CREATION_FAILED, error, True)
            else:
                self._branches.make(pod, node, groups_named(policy))

    def _resolve(self, policy: Obj) -> None:
        found = [each for each in groups_named(policy) if each in catalog.GROUPS]
        verdict = holds(RESOLVED) if found else (RESOLVED, "False", "no_sgs_matched", "")
        status = {"conditions": with_conditions(policy, verdict), "securityGroups": found}
        self.world.set_status(policy, status)
        request = {"name": "branch", "exactly": {"deviceClassName": DRIVER}}
        template = {
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": policy.name, "namespace": policy.namespace},
            "spec": {"spec": {"devices": {"requests": [request]}}},
        }
        self.world.create(_HEAD | template)
