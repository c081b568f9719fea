"""How many devices a node has, how it shares them, and so how many it should offer."""

from kubevet.accelerators.known import BY_RESOURCE, GPU, of_resource
from kubevet.accelerators.names import MIG, NVIDIA_GPU
from kubevet.accelerators.published import by_plugin
from kubevet.cluster.objects import Node
from kubevet.platforms.known import PLATFORMS


def in_its_type(node: Node, resource: str) -> int | None:
    """By the platforms' knowledge of instance types."""
    accelerator = BY_RESOURCE[resource].accelerator if resource in BY_RESOURCE else ""
    counts = (platform.devices_in(node, accelerator) for platform in PLATFORMS)
    return next((count for count in counts if count is not None), None)


def _number(node: Node, *labels: str) -> int | None:
    values = (node.labels.get(each, "") for each in labels)
    return next((int(each) for each in values if each.isdecimal() and int(each)), None)


def resource_on(node: Node) -> str:
    """The name under which it offers GPUs: whole ones, or else its most plentiful."""
    offered = by_plugin(node)
    usual = NVIDIA_GPU in offered or not offered
    return NVIDIA_GPU if usual else max(sorted(offered), key=offered.__getitem__)


def is_partitioned(node: Node) -> bool:
    """By MIG, as far as labels and resources tell. AKS does it with neither."""
    return (
        node.labels.get("nvidia.com/mig.config", "all-disabled") != "all-disabled"
        or "-MIG-" in node.labels.get("nvidia.com/gpu.product", "")
        or any(each in node.labels for platform in PLATFORMS for each in platform.partition_labels)
        or any(each.startswith(MIG) for each in by_plugin(node))
    )


def declared_shares(
    node: Node, resource: str = NVIDIA_GPU, promised: int | None = None
) -> int | None:
    """How many pods each GPU or slice should take, by `gpu.shares` or else by labels."""
    labels = (each for platform in PLATFORMS for each in platform.share_labels)
    labelled = _number(node, f"{resource.removesuffix('.shared')}.replicas", *labels)
    # Feature discovery also writes 1 where it was not told of the plugin's configuration.
    return promised or (labelled if labelled != 1 else None)


def gpus_in(node: Node, claim: Node | None, resource: str = NVIDIA_GPU) -> int | None:
    """The GPUs, or MIG slices, behind that resource. None if nothing says."""
    discovered = _number(node, f"{resource.removesuffix('.shared')}.count")
    if is_partitioned(node):
        return discovered
    expected = claim.allocatable.get(NVIDIA_GPU) if claim else None
    return in_its_type(node, NVIDIA_GPU) or int(expected or 0) or discovered


def built_in(
    node: Node, claim: Node | None, resource: str, promised: int | None = None
) -> int | None:
    """How many of the device the node should offer, by its NodeClaim if need be; else None."""
    if of_resource(resource) != GPU:
        return (int(claim.allocatable.get(resource, 0)) or None) if claim else None
    has = gpus_in(node, claim, resource)
    return has and has * (declared_shares(node, resource, promised) or 1)


def miscount(node: Node, claim: Node | None, resource: str, promised: int | None = None) -> str:
    """How its offer is wrong, if it is. Where nothing declares shares, any multiple is right."""
    offered, due = int(node.allocatable.get(resource, 0)), built_in(node, claim, resource, promised)
    shares = declared_shares(node, resource, promised) if of_resource(resource) == GPU else None
    it = f"a {node.instance_type}" if node.instance_type else "it"
    if due and shares and offered != due:
        times = f", each to be offered {shares} times" if shares > 1 else ", none to be shared"
        return f"offers {offered}, and {it} has {due // shares}{times}"
    if not offered or (due and offered % due):
        return f"offers {offered}, and {it} has {due or 'some'}"
    if offered < (registered := node.capacity.get(resource, 0)):
        return f"offers {offered} of its {registered}, as the rest count as unhealthy"
    return ""


def shares(node: Node, claim: Node | None = None, promised: int | None = None) -> int | None:
    """How many pods it lets onto one GPU or known slice. None if nothing tells."""
    resource = resource_on(node)
    offered, has = int(node.allocatable.get(resource, 0)), gpus_in(node, claim, resource)
    if declared := declared_shares(node, resource, promised):
        return declared
    if offered <= 1 or is_partitioned(node):
        return 1
    return max(1, offered // has) if has else None
