"""What a cluster has, found by reading only, and once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import HOSTNAME, MANAGED_BY, OS, POOL, SANDBOX
from kubevet.cluster.objects import Kind, Node, Obj
from kubevet.discovery.cloud import SimulatedCloud
from kubevet.discovery.groups import UNGROUPED, Group, template
from kubevet.discovery.permissions import Denial, Right, denials
from kubevet.discovery.platform import Default, Extension, Glance, KarpenterPlatform, Platform
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent, KubevetError, NotAllowed, nearest
from kubevet.settings import Settings

NOT_OURS = f"{MANAGED_BY}!=kubevet"
TEAMS_NODES = f"!{SANDBOX}"
_OPT_INS = {
    "disruptive": "it may disturb what others use",
    "expensive": "it launches a large instance",
    "synthetic-nodes": "it adds made-up nodes, which can upset a cluster's controllers",
}
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def linux_nodes(settings: Settings) -> str:
    return ",".join(filter(None, (f"{OS}=linux", settings.machines.selector)))


def group_of(node: Node, platforms: Sequence[Platform]) -> tuple[str, str]:
    """The label that names its NodePool or node group, and that name."""
    labels = [POOL, *(label for each in platforms for label in each.group_labels)]
    label = next((each for each in labels if each in node.labels), "")
    return label, node.labels.get(label, UNGROUPED)


def selector_of(group: Group, *accelerators: str) -> str:
    """For the group's nodes; where they share no label, for those with the accelerators."""
    if group.label:
        return f"{group.label}={group.name}"
    return by_name(node for each in accelerators for node in group.accelerated[each])


def by_name(nodes: Iterable[Node]) -> str:
    """A selector for just those nodes, for which no autoscaler launches another."""
    return f"{HOSTNAME} in ({','.join(sorted({node.hostname for node in nodes}))})"


class ClusterFacts:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        extensions: Sequence[Extension],
        simulated_cloud: SimulatedCloud | None = None,
    ) -> None:
        self.simulated_cloud = simulated_cloud
        self.client = client
        self.glance = Glance(client)
        self.settings = settings
        self.extensions = extensions
        self.platforms = [each for each in extensions if isinstance(each, Platform)]
        self.providers = [each for each in extensions if isinstance(each, KarpenterPlatform)]
        self.simulated: list[str] = []
        """What the cluster turned out only to simulate."""
        self.hosts: dict[str, dict[str, str]] = {}
        """By host name, the labels of each machine that ran when `groups` was first read."""
        self._denials: dict[Right, Denial | None] = {}
        self._objects: dict[object, list[Obj]] = {}

    def setting(self, key: str) -> str:
        """One that the scenario cannot do without."""
        section, name = key.split(".")
        if not (value := getattr(getattr(self.settings, section), name)):
            raise NotAllowed(f"it needs the setting {key}")
        return str(value)

    def require_basic_rights(self, rights: list[Right]) -> None:
        for right in self.missing(rights):
            raise NotAllowed(f"it needs the right to {right}; apply deploy/rbac.yaml again")

    def can_grow(self) -> bool:
        """Whether some autoscaler could add a node."""
        return bool(self.can_launch() or self.pools or any(each.room for each in self.scaled))

    def nodes_with(self, accelerator: str) -> list[Node]:
        return [node for group in self.groups for node in group.accelerated.get(accelerator, [])]

    def require(self, opt_in: str, why: str = "") -> None:
        """Guards ask so that `doctor` knows. Steps ask again, as a scenario may lack its tags."""
        if opt_in not in self.settings.allow:
            raise NotAllowed(f"{why or _OPT_INS[opt_in]}; opt in with -D allow={opt_in}")

    def teams(self, kind: Kind[Obj]) -> list[Obj]:
        """Every object of the kind that no run has made."""
        if kind not in self._objects:
            self._objects[kind] = list(self.client.each(kind, labels=NOT_OURS))
        return self._objects[kind]

    @cached_property
    def present(self) -> list[Platform]:
        """The platforms that the cluster, or a part of it, is."""
        return [each for each in self.platforms if each.recognises(self.glance)]

    @cached_property
    def autoscaler_status(self) -> Obj | None:
        return autoscaler.find_status(self.client)

    @cached_property
    def scaled(self) -> list[autoscaler.ScaledGroup]:
        return autoscaler.groups_in(self.autoscaler_status)

    @property
    def daemon_sets(self) -> list[Obj]:
        return self.teams(kinds.DAEMON_SET)

    @cached_property
    def pools(self) -> list[Obj]:
        """The team's NodePools, as Karpenter ranks them: the heaviest first."""
        found = self.teams(kinds.NODE_POOL) if self.client.serves(kinds.NODE_POOL) else []
        live = (pool for pool in found if not pool.terminating)
        return sorted(live, key=lambda pool: (-pool.spec.get("weight", 0), pool.name))

    @cached_property
    def startup_taints(self) -> set[str]:
        """The keys that any NodePool declares as such."""
        templates = map(template, self.pools)
        return {taint["key"] for each in templates for taint in each.get("startupTaints", [])}

    @cached_property
    def groups(self) -> list[Group]:
        """The team's NodePools, and the node groups that have a node or can be named."""
        found = {}
        for pool in self.pools:
            meant = {name for each in self.extensions for name in each.accelerators_in(pool)}
            found[POOL, pool.name] = Group(pool.name, POOL, pool, accelerators=meant)
        for node in self.client.each(kinds.NODE, labels=TEAMS_NODES):
            label, name = group_of(node, self.platforms)
            group = found.setdefault((label, name), Group(name, label))
            group.accelerators |= (accelerators := self.accelerators_on(node))
            if not (group.example and group.example.ready):
                group.example = node
            if not node.parked:
                group.size += 1
                self.hosts[node.hostname] = node.labels
                for accelerator in accelerators:
                    group.accelerated.setdefault(accelerator, []).append(node)
        self._add_scaled(found)
        # A node whose NodePool is gone is on its way out.
        return [group for group in found.values() if group.pool or group.label != POOL]

    def _add_scaled(self, found: dict[tuple[str, str], Group]) -> None:
        nodes = [group.example for group in found.values() if group.example]
        for scaled in self.scaled:
            namesakes = (key for key in found if key[1] == scaled.name and key[0] != POOL)
            keys = (each.group_scaled_as(scaled.name, nodes) for each in self.platforms)
            if not (key := next(filter(None, [*namesakes, *keys]), None)):
                continue
            if key not in found and scaled.room and not scaled.size:
                named = {
                    name for each in self.extensions for name in each.accelerators_named(key[1])
                }
                found[key] = Group(key[1], key[0], accelerators=named)
            if key in found:
                found[key].scaled.append(scaled)

    def accelerators_on(self, node: Node) -> set[str]:
        published = {name for each in self._published for name in each.get(node.name, ())}
        return published | {name for each in self.extensions for name in each.accelerators_on(node)}

    @cached_property
    def _published(self) -> list[Mapping[str, Iterable[str]]]:
        return [each.accelerators_published(self.teams) for each in self.extensions]

    def default_behind(self, link: str, node: Node) -> Default | None:
        return next(filter(None, (p.default_behind(link, node) for p in self.platforms)), None)

    def pools_with(self, accelerator: str) -> list[Obj]:
        """With no accelerator named, those for ordinary workloads, any with none first."""
        return [
            group.pool
            for group in sorted(self.groups, key=lambda each: bool(each.accelerators))
            if group.pool
            and (accelerator in group.accelerators if accelerator else self._is_ordinary(group))
        ]

    def _is_ordinary(self, group: Group) -> bool:
        """A pool that takes any pod, and has plain machines too, is both kinds."""
        if not (group.accelerators and group.pool):
            return True
        provider, taints = self.provider_of(group.pool), template(group.pool).get("taints")
        return not taints and provider is not None and provider.may_launch(group.pool, GENERAL)

    def groups_with(self, accelerator: str) -> list[Group]:
        """Outside Karpenter."""
        found = (g for g in self.groups if accelerator in g.accelerators and not g.pool)
        return sorted(found, key=lambda group: (group.unseen, group.name))

    def team_pool(self, setting: str, name: str | None) -> Obj:
        if not name:
            raise NotAllowed(f"no NodePool of the team's is named; set {setting}")
        if pool := next((each for each in self.pools if each.name == name), None):
            return pool
        known = (each.name for each in self.pools)
        raise KubevetError(f"{setting}: there is no NodePool {name!r}. {nearest(name, known)}")

    def provider_of(self, pool: Obj) -> KarpenterPlatform | None:
        reference = template(pool).get("nodeClassRef", {})
        by_kind = {(each.node_class.group, each.node_class.name): each for each in self.providers}
        return by_kind.get((reference.get("group"), reference.get("kind")))

    @cached_property
    def _provider(self) -> KarpenterPlatform | None:
        """The one that is at work, if several are installed."""

        def at_work(provider: KarpenterPlatform) -> tuple[bool, bool]:
            used = any(pool.ready and self.provider_of(pool) is provider for pool in self.pools)
            return used, any(each.ready for each in self.teams(provider.node_class))

        if not self.client.serves(kinds.NODE_POOL):
            return None
        served = (each for each in self.providers if self.client.serves(each.node_class))
        provider = max((p for p in served if self.teams(p.node_class)), key=at_work, default=None)
        if provider and provider.simulated:
            self.simulated.append(provider.simulated)
        return provider

    @property
    def provider(self) -> KarpenterPlatform:
        if self._provider:
            return self._provider
        if not self.client.serves(kinds.NODE_POOL):
            raise Absent("it needs Karpenter, and the cluster has no Karpenter v1", "karpenter")
        for pool in (each for each in self.pools if not self.provider_of(each)):
            reference = template(pool).get("nodeClassRef", {})
            raise Absent(
                "it needs a NodePool of its own, and kubevet does not know this Karpenter's "
                f"provider ({reference.get('kind')}.{reference.get('group')}); "
                "only the team's pools are judged",
                "karpenter",
            )
        raise Absent("Karpenter has no node class; create one", "karpenter")

    def classes_for(self, os: str) -> dict[str, Obj]:
        provider = self._provider
        return {
            each.name: each
            for each in (self.teams(provider.node_class) if provider else [])
            if self.provider.system(each).startswith("windows") == (os == "windows")
        }

    def class_of(self, pool: Obj, os: str = "linux") -> Obj | None:
        """None unless it is a class for that system, on which we can make a pool."""
        name = template(pool).get("nodeClassRef", {}).get("name")
        return self.classes_for(os).get(name) if self.provider_of(pool) is self._provider else None

    def node_class(self, os: str = "linux", section: str = "machines") -> Obj:
        """The one that the settings name, or else the one that the team's ordinary pools use."""
        kind = self.provider.node_class.name
        if not (classes := self.classes_for(os)):
            raise Absent(f"Karpenter has no node class for {os}; create an {kind}", "karpenter")
        if os == "linux" and (named := getattr(self.settings, section).node_class):
            if named not in classes:
                hint = nearest(named, classes)
                raise KubevetError(f"{section}.node_class: there is no class {named!r}. {hint}")
            return classes[named]
        if len(classes) == 1:
            return classes[min(classes)]
        for pools in (self.pools_with(""), self.pools):
            if used := Counter(c.name for pool in pools if (c := self.class_of(pool, os))):
                return classes["default" if "default" in used else used.most_common(1)[0][0]]
        if "default" in classes or os != "linux":
            return classes.get("default") or classes[min(classes)]
        choices = ", ".join(classes)
        raise NotAllowed(
            f"no NodePool uses a node class; set machines.node_class to one of {choices}",
            "karpenter",
        )

    def can_launch(self, os: str = "linux") -> bool:
        try:
            self.node_class(os)
        except Absent:
            return False
        return True

    def storage_class(self) -> Obj:
        classes = {each.name: each for each in self.client.each(kinds.STORAGE_CLASS)}
        defaults = [n for n, c in classes.items() if c.annotations.get(DEFAULT_CLASS) == "true"]
        name = self.settings.cleanup.storage_class or next(iter(defaults), None)
        if name is None:
            lack = NotAllowed if classes else Absent
            raise lack("the cluster has no default storage class; set cleanup.storage_class")
        if name not in classes:
            hint = nearest(name, classes)
            raise KubevetError(f"cleanup.storage_class: there is no class {name!r}. {hint}")
        if classes[name].raw.get("reclaimPolicy") != "Delete":
            raise NotAllowed(
                f"storage class {name} retains its disks, which a run would leave behind; "
                "set cleanup.storage_class to one that deletes them"
            )
        return classes[name]

    def security_groups(self) -> list[str]:
        if named := self.settings.security_groups.ids:
            return list(dict.fromkeys(named))
        status = self.node_class().status if self.can_launch() else {}
        if found := [group["id"] for group in status.get("securityGroups", [])]:
            return found[:5]  # an interface takes five by default
        for found in filter(None, (each.security_groups(self.teams) for each in self.present)):
            return found
        raise NotAllowed("no security groups are known; set security_groups.ids")

    def denied(self, rights: Sequence[Right]) -> dict[Right, Denial]:
        self._denials |= denials(self.client, [r for r in rights if r not in self._denials])
        return {right: denial for right in rights if (denial := self._denials[right])}

    def missing(self, rights: Sequence[Right]) -> list[Right]:
        return list(self.denied(rights))
