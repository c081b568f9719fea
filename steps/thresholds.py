"""Read-only steps for the kubelets' eviction thresholds and versions."""

from collections import defaultdict

from behave import then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Node
from kubevet.cluster.quantities import MI
from kubevet.diagnosis import eviction
from kubevet.diagnosis.chains import THRESHOLDS, UPGRADE
from kubevet.diagnosis.cleanup import none_behind
from kubevet.diagnosis.links import Chain
from kubevet.diagnosis.nodes import kubelet_version, version_numbers
from kubevet.discovery.facts import group_of, group_words
from kubevet.errors import Absent, NotNow
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, matcher, sandbox
from kubevet.scenario.matchers import Check
from kubevet.scenario.memory import kubelet_of
from kubevet.scenario.waits import Unmet, blaming
from kubevet.upgrades.stalls import WITH_A_KUBELET

TRIED_PER_KIND = 5


def read_kubelet(box: Sandbox, name: str) -> Node | None:
    """Return None if the node is not in service, or an autoscaler removes it meanwhile."""

    def in_service() -> Node | None:
        node = box.client.find(kinds.NODE, name)
        return node if node and node.ready and not node.terminating else None

    try:
        return (node := in_service()) and kubelet_of(box, node)
    except (ApiError, Unmet):
        if in_service():
            raise
        return None


def kind_of(box: Sandbox, node: Node) -> tuple[object, ...]:
    """Group similar nodes. Thresholds reduce allocatable, so other thresholds show there."""
    roles = frozenset(key for key in node.labels if key.startswith("node-role.kubernetes.io/"))
    memory, disk = (
        (node.capacity.get(name, 0), node.allocatable.get(name, 0))
        for name in ("memory", "ephemeral-storage")
    )
    held_back = ((memory[0] - memory[1]) // MI, disk[0] and round(100 * disk[1] / disk[0]))
    return group_of(node, box.facts.platforms), roles, node.os, node.instance_type, held_back


def observed(box: Sandbox) -> list[Node]:
    if nodes := [each for each in box.observed if isinstance(each, Node)]:
        return nodes
    raise NotNow("the cluster has no ready node to read; it runs while there is one")


def require_of_each(box: Sandbox, nodes: list[Node], wanted: Check[Node], chain: Chain) -> None:
    at_fault = (node for node in nodes if not wanted.matches(node))
    with blaming(lambda: (group_words(node, box.facts.platforms) for node in at_fault)):
        box.now(nodes, Every(wanted), chain=chain)


@when("the configuration of each kind of machine is read")
@needs("kubelet-access", gives=(Prop.KUBELETS,))
def read_configurations(context: Context) -> None:
    """It reads one ready node for each pool, role, system, instance type and reservation."""
    box = sandbox(context)
    alike = defaultdict[tuple[object, ...], list[str]](list)
    for node in box.client.each(kinds.NODE, labels=WITH_A_KUBELET):
        if node.ready:
            alike[kind_of(box, node)].append(node.name)
    judged = set()
    for (group, *_), names in alike.items():
        kubelets = filter(None, (read_kubelet(box, name) for name in names[:TRIED_PER_KIND]))
        if kubelet := next(kubelets, None):
            box.observed.append(kubelet)
            judged.add(group)
    for each in box.facts.groups:
        if (each.label, each.name) not in judged:
            box.note(f"No kubelet was read in {each}, which has no node in service.")


@when("the version of each machine is read")
@needs(gives=(Prop.VERSIONS,))
def read_versions(context: Context) -> None:
    box = sandbox(context)
    by_version = {
        (kubelet_version(node), group_of(node, box.facts.platforms)): node
        for node in box.client.each(kinds.NODE, labels=WITH_A_KUBELET)
        if not node.parked
    }
    box.observed += [node for (version, _), node in by_version.items() if version]


@then("each has a hard threshold for memory and for disk")
@needs(after=(Prop.KUBELETS,))
def hard_thresholds(context: Context) -> None:
    box = sandbox(context)
    wanted = Check("a node with hard memory and disk thresholds", eviction.missing_thresholds)
    require_of_each(box, observed(box), wanted, THRESHOLDS)


@then("each soft threshold is reached before its hard one")
@needs(after=(Prop.KUBELETS,))
def soft_before_hard(context: Context) -> None:
    box = sandbox(context)
    if not (soft := [kubelet for kubelet in observed(box) if kubelet.spec.get("evictionSoft")]):
        raise Absent("no node has a soft threshold; it applies once evictionSoft is set")
    wanted = Check("a node whose soft thresholds come first", eviction.late_soft_thresholds)
    require_of_each(box, soft, wanted, THRESHOLDS)


def linux_kubelets(box: Sandbox) -> list[Node]:
    if found := [kubelet for kubelet in observed(box) if kubelet.os != "windows"]:
        return found
    raise NotNow("the cluster has no ready Linux node to read; it runs while there is one")


@then("each Linux machine has a threshold for inodes")
@needs(after=(Prop.KUBELETS,))
def inode_thresholds(context: Context) -> None:
    box = sandbox(context)
    wanted = Check("a node with a threshold for inodes", eviction.unwatched_inodes)
    require_of_each(box, linux_kubelets(box), wanted, (eviction.inodes_watched,))


@then("each Linux machine limits the processes of its pods")
@needs(after=(Prop.KUBELETS,))
def process_limits(context: Context) -> None:
    """`podPidsLimit`, a `pid.available` threshold or a `pid` reservation will do."""
    box = sandbox(context)
    wanted = Check("a node that limits its pods' processes", eviction.unlimited_processes)

    def can_be_set(kubelet: Node) -> bool:
        default = box.facts.default_behind("processes-limited", kubelet)
        return not default or bool(default.cure)

    linux = linux_kubelets(box)
    kubelets = list(filter(can_be_set, linux)) or linux
    require_of_each(box, kubelets, wanted, (eviction.processes_limited,))


@then("each removes unused images before it evicts a pod for disk space")
@needs(after=(Prop.KUBELETS,))
def images_go_first(context: Context) -> None:
    box = sandbox(context)
    wanted = Check("a node that collects images before it evicts", eviction.images_kept_too_long)
    require_of_each(box, observed(box), wanted, (eviction.images_collected,))


@then("none is older than the intended one")
@needs(after=(Prop.VERSIONS,))
def none_older(context: Context) -> None:
    """The intended version is `cleanup.kubelet_version`, or else the API server's minor one."""
    box = sandbox(context)
    intended = box.settings.cleanup.kubelet_version
    if not intended:
        intended = "{}.{}".format(*version_numbers(box.client.version))
        box.note(f"The intended version is the API server's, {intended}.")
    require_of_each(box, observed(box), at_least(intended), (*UPGRADE, none_behind(intended)))


@matcher("a node with kubelet {version} or later")
def at_least(node: Node, version: str) -> str | None:
    runs = kubelet_version(node)
    return None if version_numbers(runs) >= version_numbers(version) else f"{node.name} runs {runs}"
