"""How many devices a node has, how it shares them, and so how many it should offer."""

from kubevet.accelerators.names import MIG, NVIDIA_GPU, is_nvidia_resource
from kubevet.accelerators.published import by_plugin
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.cluster.objects import Node
from kubevet.discovery.groups import OVERLAID
from kubevet.platforms.known import ACCELERATOR_PLATFORMS


def gpus_in_its_type(node: Node) -> int | None:
    """Return the number of GPUs in the node's instance type, if a platform knows it."""
    counts = (platform.devices_in(node, NVIDIA.name) for platform in ACCELERATOR_PLATFORMS)
    return next((count for count in counts if count is not None), None)


def _number(node: Node, *labels: str) -> int | None:
    values = (node.labels.get(each, "") for each in labels)
    return next((int(each) for each in values if each.isdecimal() and int(each)), None)


def resource_on(node: Node) -> str:
    """Name the node's resource for whole GPUs, or else its most plentiful GPU resource."""
    offered = by_plugin(node)
    usual = NVIDIA_GPU in offered or not offered
    return NVIDIA_GPU if usual else max(sorted(offered), key=offered.__getitem__)


def is_partitioned(node: Node) -> bool:
    """Say whether labels or resources show MIG slices. On AKS, neither does."""
    return (
        node.labels.get("nvidia.com/mig.config", "all-disabled") != "all-disabled"
        or "-MIG-" in node.labels.get("nvidia.com/gpu.product", "")
        or any(
            each in node.labels
            for platform in ACCELERATOR_PLATFORMS
            for each in platform.partition_labels
        )
        or any(each.startswith(MIG) for each in by_plugin(node))
    )


def declared_shares(
    node: Node, resource: str = NVIDIA_GPU, promised: int | None = None
) -> int | None:
    """Return how many pods each GPU or slice should take, by `gpu.shares` or else by labels."""
    labels = (each for platform in ACCELERATOR_PLATFORMS for each in platform.share_labels)
    labelled = _number(node, f"{resource.removesuffix('.shared')}.replicas", *labels)
    # Feature discovery also writes 1 where it was not told of the plugin's configuration.
    return promised or (labelled if labelled != 1 else None)


def gpus_in(node: Node, node_claim: Node | None, resource: str = NVIDIA_GPU) -> int | None:
    """Count the GPUs or MIG slices behind that resource, if anything tells their number."""
    discovered = _number(node, f"{resource.removesuffix('.shared')}.count")
    if is_partitioned(node):
        return discovered
    expected = None
    if node_claim and OVERLAID not in node_claim.annotations:
        expected = node_claim.allocatable.get(NVIDIA_GPU)
    return gpus_in_its_type(node) or int(expected or 0) or discovered


def built_in(
    node: Node, node_claim: Node | None, resource: str, promised: int | None = None
) -> int | None:
    """Return how much of the resource the node should offer, if it or its NodeClaim tells."""
    if not is_nvidia_resource(resource):
        return (int(node_claim.allocatable.get(resource, 0)) or None) if node_claim else None
    has = gpus_in(node, node_claim, resource)
    return has and has * (declared_shares(node, resource, promised) or 1)


def miscount(
    node: Node, node_claim: Node | None, resource: str, promised: int | None = None
) -> str:
    """Say how the node's offer is wrong. Where nothing declares shares, any multiple is right."""
    offered = int(node.allocatable.get(resource, 0))
    due = built_in(node, node_claim, resource, promised)
    shares = declared_shares(node, resource, promised) if is_nvidia_resource(resource) else None
    it = f"a {node.instance_type}" if node.instance_type else "it"
    if due and shares and offered != due:
        times = f", each to be offered {shares} times" if shares > 1 else ", none to be shared"
        return f"offers {offered}, and {it} has {due // shares}{times}"
    if not offered or (due and offered % due):
        return f"offers {offered}, and {it} has {due or 'some'}"
    if offered < (registered := node.capacity.get(resource, 0)):
        return f"offers {offered} of its {registered}, as the rest count as unhealthy"
    return ""


def shares(node: Node, node_claim: Node | None = None, promised: int | None = None) -> int | None:
    """Return how many pods the node lets onto one GPU or slice, if anything tells."""
    resource = resource_on(node)
    offered, has = int(node.allocatable.get(resource, 0)), gpus_in(node, node_claim, resource)
    if declared := declared_shares(node, resource, promised):
        return declared
    if offered <= 1 or is_partitioned(node):
        return 1
    return max(1, offered // has) if has else None
