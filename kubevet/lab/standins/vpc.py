"""Security groups for pods, as in aws/amazon-vpc-resource-controller-k8s v1.7.19."""

import json

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.lab import catalog
from kubevet.lab.standins import accounting, cloud
from kubevet.lab.standins.branches import Branches
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import Resource, new_id
from kubevet.lab.standins.world import Controller, World
from kubevet.platforms.eks.names import (
    CUSTOM_NETWORKING,
    ENI_CONFIG,
    GROUP_POLICY,
    POD_ENI,
    TRUNK,
    WINDOWS_ADDRESS,
)
from kubevet.platforms.eks.policies import policy_groups

SOURCE = "vpc-resource-controller"


def cni_has(pods: list[Pod], variable: str, value: str) -> bool:
    """Whether the CNI among a node's pods has that setting.

    It counts before it has started, since on a real node no pod gets an address until then.
    """
    agents = (pod for pod in pods if pod.labels.get("k8s-app") == "aws-node")
    entry = {"name": variable, "value": value}
    return any(entry in each.get("env", []) for pod in agents for each in pod.containers)


@decision
def has_address_for(pod: Pod, node: Node, bound: list[Pod], started: list[Pod]) -> bool:
    """Without prefixes, a node has the addresses of its interfaces, apart from the trunk's."""
    if POD_ENI in pod.requests:
        return POD_ENI in pod.annotations
    type = cloud.hardware(node)
    # The CNI keeps an interface free for the trunk before that is attached.
    has_trunk = cni_takes_interfaces(bound) and branch_capacity(node)
    by_prefix = cni_has(bound, "ENABLE_PREFIX_DELEGATION", "true")
    if not (type and has_trunk) or by_prefix or pod.spec.get("hostNetwork"):
        return True
    cpus = node.capacity["cpu"]
    interfaces = 3 if cpus <= 2 else 4 if cpus <= 8 else 8  # as in the families c5, m5 and r5
    taken = sum(not (each.spec.get("hostNetwork") or POD_ENI in each.requests) for each in started)
    return taken < (type.pods - 2) // interfaces * (interfaces - 1)


def cni_takes_interfaces(pods: list[Pod]) -> bool:
    return cni_has(pods, "ENABLE_POD_ENI", "true")


def is_standard_mode(pods: list[Pod]) -> bool:
    """Whether the CNI is in standard mode, where a pod's groups do not apply within its node."""
    return cni_has(pods, "POD_SECURITY_GROUP_ENFORCING_MODE", "standard")


def drops_tcp_probes(pods: list[Pod]) -> bool:
    """Whether TCP probes to pods with a branch interface are dropped.

    The README of aws/amazon-vpc-cni-k8s b521883 gives the conditions.
    """
    cured = is_standard_mode(pods) or cni_has(pods, "DISABLE_TCP_EARLY_DEMUX", "true")
    return cni_takes_interfaces(pods) and not cured


def not_yet_allocatable(node: Node) -> Json:
    """The controller writes only a node's capacity, from which its kubelet derives the rest."""
    names = (POD_ENI, WINDOWS_ADDRESS)
    behind = (name for name in names if node.capacity.get(name) != node.allocatable.get(name))
    return {name: node.status["capacity"].get(name) for name in behind}


def groups_on(world: World, interface: Json) -> set[str]:
    """The security groups that the cloud has for the pod's interface; else those of the node."""
    found = world.inventory.get(interface.get("eniId", ""))
    return set(found.groups if found else catalog.NODE_GROUPS)


@decision
def branch_capacity(node: Node) -> int:
    return machine.devices.get(POD_ENI, 0) if (machine := cloud.hardware(node)) else 0


@decision
def groups_for(pod: Pod, policies: list[Obj], account: dict[str, str]) -> list[str]:
    return sorted(policy_groups(policies, pod, account))


@decision
def webhook_marks(pod: Pod, groups: list[str], dry_run: bool) -> bool:
    return bool(groups) and not pod.spec.get("hostNetwork")


@decision
def wants_interface(pod: Pod, groups: list[str]) -> bool:
    return POD_ENI in pod.requests


@decision
def allocation_error(pod: Pod, node: Node) -> str | None:
    return None


@decision
def trunk_network(configs: list[Obj], pods: list[Pod]) -> Json:
    """The subnet and groups of a new trunk. Only the ENIConfig `default` is modelled."""
    is_custom = cni_has(pods, CUSTOM_NETWORKING, "true")
    own = {"subnet": next(iter(catalog.SUBNETS)), "securityGroups": list(catalog.NODE_GROUPS)}
    return own | next((each.spec for each in configs if is_custom and each.name == "default"), {})


def account_of(world: World, pod: Pod) -> dict[str, str]:
    """The labels of the pod's ServiceAccount."""
    name = f"{pod.namespace}/{pod.spec.get('serviceAccountName', 'default')}"
    account = world.by_name(kinds.SERVICE_ACCOUNT).get(name)
    return account.labels if account else {}


def _groups(world: World, pod: Pod) -> list[str]:
    policies = world.all(GROUP_POLICY)
    return groups_for(pod, policies, account_of(world, pod)) if policies else []


def mutate(world: World, request: Json) -> list[Json]:
    """The webhook's patch: a limit and a request on the first container."""
    pod = kinds.POD(request["object"])
    pod.namespace = request["namespace"]
    if not webhook_marks(pod, _groups(world, pod), request["dryRun"]):
        return []
    resources = pod.spec["containers"][0].get("resources", {})
    marked = {part: resources.get(part, {}) | {POD_ENI: "1"} for part in ("limits", "requests")}
    return [{"op": "add", "path": "/spec/containers/0/resources", "value": marked}]


class ResourceController(Controller):
    watches = (kinds.POD, kinds.NODE)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._branches = Branches(world)
        self._trunks: dict[str, str] = {}
        """The id of each node's trunk, by the node's uid."""

    def reconcile(self) -> None:
        self._branches.collect()
        for uid in self._trunks.keys() - {node.uid for node in self.world.all(kinds.NODE)}:
            self.world.inventory.delete(self._trunks.pop(uid))
        world, placed = self.world, self.world.pods_by_node()
        guarded = {policy.namespace for policy in world.all(GROUP_POLICY)}
        for node in filter(cloud.hardware, world.all(kinds.NODE)):
            with world.tolerant():
                if POD_ENI not in node.capacity and cni_takes_interfaces(placed[node.name]):
                    self._attach_trunk(node, placed[node.name])
            for pod in placed[node.name]:
                concerned = POD_ENI in pod.requests or pod.namespace in guarded
                if concerned and POD_ENI not in pod.annotations and not pod.terminating:
                    with world.tolerant():
                        self._attach_branch(pod, node)

    def _attach_trunk(self, node: Node, pods: list[Pod]) -> None:
        if count := branch_capacity(node):
            network = trunk_network(self.world.all(ENI_CONFIG), pods)
            id = self._trunks[node.uid] = new_id("eni", node.uid)
            where = {"groups": network["securityGroups"], "subnet": network["subnet"]}
            host = accounting.instance_of(node)
            self.world.inventory.put(Resource(id, instance=host, description=TRUNK, **where))
            self.world.set_status(node, {"capacity": {POD_ENI: str(count)}}, locked=False)
            message = "The node has trunk interface initialized successfully"
            self.world.say(SOURCE, node, "NodeTrunkInitiated", message)
        else:
            message = f"The instance type {node.instance_type} is not supported for trunk interface"
            self.world.say(SOURCE, node, "Unsupported", message, True)

    def _attach_branch(self, pod: Pod, node: Node) -> None:
        world, groups = self.world, _groups(self.world, pod)
        if not wants_interface(pod, groups):
            return
        message = f"Pod will get the following Security Groups [{' '.join(groups)}]"
        if not groups:
            message = "Pod will get the instance security group as no policy matches it"
        world.say(SOURCE, pod, "SecurityGroupRequested", message, not groups)
        if error := allocation_error(pod, node):
            message = f"failed to allocate branch ENI to pod: creating network interface, {error}"
            world.say(SOURCE, pod, "BranchAllocationFailed", message, True)
            return
        # At the limit, the real controller sends no event and tries again.
        room = self._branches.count_on(node) < branch_capacity(node)
        made = self._branches.of(pod)
        if not made and room:
            made = self._branches.make(pod, node, groups)
        if not made:
            return
        interface = {
            "eniId": made.id,
            "ifAddress": "02:" + ":".join(made.id[n : n + 2] for n in range(4, 14, 2)),
            "privateIp": made.address,
            "ipv6Addr": "",
            "vlanId": self._branches.count_on(node),
            "subnetCidr": "198.18.0.0/16",
            "subnetV6Cidr": "",
            "associationID": f"trunk-assoc-{made.id[4:12]}",
        }
        text = json.dumps([interface], separators=(",", ":"))
        world.patch(pod, {"metadata": {"annotations": {POD_ENI: text}}}, locked=False)
        world.say(SOURCE, pod, "ResourceAllocated", f"Allocated {text} to the pod")
