"""What a cluster has, worked out from its inventory. The settings play no part here."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.selectors import selects
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.extension import Extension
from kubevet.discovery.groups import UNGROUPED, Group, class_name, has_system_role, template
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import (
    AcceleratorPlatform,
    Default,
    NodeGroupPlatform,
    Platform,
    implementing,
)
from kubevet.discovery.provider import KarpenterProvider
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent, BeyondKubevet
from kubevet.settings.values import parse_selector

NO_KARPENTER = "it needs Karpenter, and the cluster has no Karpenter v1"
_OF_KUBERNETES = {
    "processes-limited": Default(
        "a kubelet sets no limit on a pod's processes",
        "Set podPidsLimit in the kubelet's configuration.",
    )
}


def group_of(node: Node, platforms: Iterable[Platform]) -> tuple[str, str]:
    """Return the label that names the node's NodePool or node group, and that name."""
    with_groups = implementing(NodeGroupPlatform, platforms)
    labels = [POOL, *(label for each in with_groups for label in each.group_labels)]
    label = next((each for each in labels if each in node.labels), "")
    return label, node.labels.get(label, UNGROUPED)


def group_words(node: Node, platforms: Iterable[Platform]) -> str:
    """Name what the node's configuration comes from. Unlike the node, that has a lasting name."""
    label, name = group_of(node, platforms)
    return f"{'NodePool' if label == POOL else 'node group'} {name}" if label else "ungrouped nodes"


def matching(nodes: Iterable[Node], selector: str) -> list[Node]:
    wanted = {"matchExpressions": parse_selector(selector)}
    return [node for node in nodes if selects(wanted, node.labels)]


class ClusterFacts:
    def __init__(
        self, inventory: Inventory, extensions: Sequence[Extension], runners_node: str = ""
    ) -> None:
        self.inventory = inventory
        self.runners_node = runners_node
        """kubevet's own pod runs on the node of this name, which must not be disturbed."""
        self.extensions = extensions
        self.platforms = implementing(Platform, extensions)
        self.accelerators = implementing(Accelerator, extensions)

    @cached_property
    def present(self) -> list[Platform]:
        """The platforms that recognise the cluster, or some of its nodes."""
        return [each for each in self.platforms if each.recognises(self.inventory)]

    @property
    def daemon_sets(self) -> list[Obj]:
        return self.inventory.team_objects(kinds.DAEMON_SET)

    def is_system_node(self, node: Node) -> bool:
        return has_system_role(node) or any(each.is_system_node(node) for each in self.platforms)

    def image_of(self, node: Node | None, node_claim: Node | None) -> str:
        """Return the id of a node's image. It is empty if neither object shows it."""
        of_claim = node_claim.status.get("imageID", "") if node_claim else ""
        of_node = (each.image_of(node) for each in self.platforms if node)
        return of_claim or next(filter(None, of_node), "")

    def default_behind(self, link: str, node: Node) -> Default | None:
        of_platforms = (each.default_behind(link, node) for each in self.platforms)
        return next(filter(None, of_platforms), _OF_KUBERNETES.get(link))

    # Nodes and their groups.

    @cached_property
    def hosts(self) -> dict[str, dict[str, str]]:
        """The labels of each node that ran when the nodes were read, by its host name."""
        return {n.hostname: n.labels for n in self.inventory.team_nodes() if not n.parked}

    @cached_property
    def scaled(self) -> list[autoscaler.ScaledGroup]:
        return autoscaler.groups_in(self.inventory.autoscaler_status())

    @cached_property
    def groups(self) -> list[Group]:
        """The team's NodePools, and the node groups that have a node or can be named."""
        found = {
            (POOL, pool.name): Group(pool.name, POOL, pool, accelerators=self._meant_for(pool))
            for pool in self.pools
        }
        for node in self.inventory.team_nodes():
            label, name = group_of(node, self.platforms)
            group = found.setdefault((label, name), Group(name, label))
            group.add(node, self.accelerators_on(node))
        self._add_scaled(found)
        # A node whose NodePool is gone is on its way out.
        return [group for group in found.values() if group.pool or group.label != POOL]

    def _add_scaled(self, found: dict[tuple[str, str], Group]) -> None:
        nodes = [group.example for group in found.values() if group.example]
        platforms = implementing(NodeGroupPlatform, self.platforms)
        for scaled in self.scaled:
            namesakes = (key for key in found if key[1] == scaled.name and key[0] != POOL)
            keys = (each.group_scaled_as(scaled.name, nodes) for each in platforms)
            if not (key := next(filter(None, [*namesakes, *keys]), None)):
                continue
            label, name = key
            if key not in found and scaled.room and not scaled.size:
                suggested = {each.name for each in self.accelerators if each.is_suggested_by(name)}
                found[key] = Group(name, label, accelerators=suggested)
            if key in found:
                found[key].scaled.append(scaled)

    def groups_with(self, accelerator: str) -> list[Group]:
        """List the node groups with that accelerator. NodePools are not among them."""
        found = (g for g in self.groups if accelerator in g.accelerators and not g.pool)
        return sorted(found, key=lambda group: (group.unseen, group.name))

    def nodes_with(self, accelerator: str) -> list[Node]:
        return [node for group in self.groups for node in group.accelerated.get(accelerator, [])]

    def accelerators_requested_by(self, pod: Pod) -> list[Accelerator]:
        return [each for each in self.accelerators if any(map(each.has_resource, pod.requests))]

    def accelerators_on(self, node: Node) -> set[str]:
        found = {name for name, nodes in self._publishers.items() if node.name in nodes}
        if node.os != "windows":
            found.update(each.name for each in self.accelerators if each.is_on(node))
        for platform in implementing(AcceleratorPlatform, self.platforms):
            found.update(platform.accelerators_on(node))
        return found

    @cached_property
    def _publishers(self) -> dict[str, set[str]]:
        return {each.name: set(each.nodes_publishing(self.inventory)) for each in self.accelerators}

    def _meant_for(self, pool: Obj) -> set[str]:
        found = {each.name for each in self.accelerators if each.is_in(pool)}
        for platform in implementing(AcceleratorPlatform, self.platforms):
            found.update(platform.accelerators_in(pool))
        return found

    # Karpenter.

    @property
    def has_karpenter(self) -> bool:
        return self.inventory.serves(kinds.NODE_POOL)

    @cached_property
    def pools(self) -> list[Obj]:
        """The team's NodePools, as Karpenter ranks them: the heaviest first."""
        found = self.inventory.team_objects(kinds.NODE_POOL) if self.has_karpenter else []
        live = (pool for pool in found if not pool.terminating)
        return sorted(live, key=lambda pool: (-pool.spec.get("weight", 0), pool.name))

    @cached_property
    def startup_taints(self) -> set[str]:
        """The keys of the start-up taints that any NodePool declares."""
        templates = map(template, self.pools)
        return {taint["key"] for each in templates for taint in each.get("startupTaints", [])}

    def pools_with(self, accelerator: str) -> list[Obj]:
        return [g.pool for g in self.groups if g.pool and accelerator in g.accelerators]

    @cached_property
    def ordinary_pools(self) -> list[Obj]:
        """The NodePools for ordinary workloads. Those that may launch accelerators come last."""
        groups = sorted(self.groups, key=lambda group: bool(group.accelerators))
        return [
            group.pool
            for group in groups
            if group.pool and (not group.accelerators or self._takes_any_pod(group.pool))
        ]

    def _takes_any_pod(self, pool: Obj) -> bool:
        provider, taints = self.provider_of(pool), template(pool).get("taints")
        return not taints and provider is not None and provider.may_launch(pool, GENERAL)

    def provider_of(self, pool: Obj) -> KarpenterProvider | None:
        reference = template(pool).get("nodeClassRef", {})
        for provider in implementing(KarpenterProvider, self.platforms):
            kind = provider.node_class
            if (kind.group, kind.name) == (reference.get("group"), reference.get("kind")):
                return provider
        return None

    @cached_property
    def active_provider(self) -> KarpenterProvider | None:
        """The provider that has a node class. Of several, it is the one that is at work."""
        inventory = self.inventory

        def at_work(provider: KarpenterProvider) -> tuple[bool, bool]:
            used = any(pool.ready and self.provider_of(pool) is provider for pool in self.pools)
            return used, any(each.ready for each in inventory.team_objects(provider.node_class))

        if not self.has_karpenter:
            return None
        installed = [
            each
            for each in implementing(KarpenterProvider, self.platforms)
            if inventory.serves(each.node_class) and inventory.team_objects(each.node_class)
        ]
        return max(installed, key=at_work, default=None)

    @property
    def provider(self) -> KarpenterProvider:
        """The active provider. Without one, this raises Absent and says why."""
        if self.active_provider:
            return self.active_provider
        if not self.has_karpenter:
            raise Absent(NO_KARPENTER, "karpenter")
        if unknown := self.unknown_providers:
            raise BeyondKubevet(
                "it needs a NodePool of its own, and kubevet does not know this Karpenter's "
                f"provider ({unknown[0]}); only the team's pools are judged",
                "karpenter",
            )
        raise Absent("Karpenter has no node class; create one", "karpenter")

    @property
    def unknown_providers(self) -> list[str]:
        """The kinds of node class that the team's NodePools use, and that kubevet does not know."""
        pools = (pool for pool in self.pools if not self.provider_of(pool))
        references = (template(pool).get("nodeClassRef", {}) for pool in pools)
        return [f"{each.get('kind')}.{each.get('group')}" for each in references]

    def classes_for(self, os: str) -> dict[str, Obj]:
        if not (provider := self.active_provider):
            return {}
        return {
            each.name: each
            for each in self.inventory.team_objects(provider.node_class)
            if provider.system(each).startswith("windows") == (os == "windows")
        }

    def named_class(self, pool: Obj) -> Obj | None:
        """Return the class that the NodePool names, of whichever known provider and OS."""
        provider = self.provider_of(pool)
        classes = self.inventory.team_objects(provider.node_class) if provider else []
        return next((each for each in classes if each.name == class_name(pool)), None)

    def class_of(self, pool: Obj, os: str = "linux") -> Obj | None:
        """Return the NodePool's class, if a NodePool of kubevet's for that OS could use it too."""
        if self.provider_of(pool) is not self.active_provider:
            return None
        return self.classes_for(os).get(class_name(pool))
