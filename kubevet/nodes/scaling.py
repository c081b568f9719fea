"""What cluster-autoscaler can launch for a selector, and which group an ordinary pod grows."""

from dataclasses import dataclass

from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.names import HOSTNAME, OS, POOL
from kubevet.cluster.objects import Node, dig
from kubevet.cluster.selectors import selects, untolerated
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import Group, reserving
from kubevet.discovery.shapes import MOST_CPUS
from kubevet.errors import Absent, Inconclusive, NeedsSetting
from kubevet.planning.affordable import why_group_nodes_stay
from kubevet.planning.requirements import require_opt_in
from kubevet.settings import Settings
from kubevet.settings.values import parse_selector


@dataclass(frozen=True)
class Scaled:
    """The nodes that a selector chooses, and what cluster-autoscaler says of their groups."""

    selector: str
    entries: list[ScaledGroup]
    certain: bool = True
    """The entries are these nodes' own, and not merely all that could be."""
    named: bool = False
    """A setting has this selector."""
    unseen: bool = False
    """Nobody named these groups, and no node shows what they launch. Only a pod can find out."""

    @property
    def room(self) -> int:
        return sum(each.room for each in self.entries)


def unknown_groups(facts: ClusterFacts) -> Scaled:
    """Select the groups of which nothing is known, by ruling out all others."""
    known = [g for g in facts.groups if g.label and (g.accelerators or not g.unseen) and not g.pool]
    taken = {each.name for group in known for each in group.scaled}
    terms = [f"{OS}=linux", f"!{POOL}"] if facts.pools else [f"{OS}=linux"]
    for label in dict.fromkeys(group.label for group in known):
        terms.append(f"{label} notin ({','.join(g.name for g in known if g.label == label)})")
    entries = [each for each in facts.scaled if each.name not in taken]
    return Scaled(",".join(terms), entries, certain=False, unseen=True)


def scaled_behind(facts: ClusterFacts, settings: Settings, selector: str) -> Scaled:
    """A selector that chooses no known group may choose any of the unknown ones."""
    unknown = unknown_groups(facts)
    if selector == unknown.selector:
        return unknown
    written = settings.model_dump(exclude_unset=True).values()
    named = any(dig(section, "selector") == selector for section in written)
    wanted = {"matchExpressions": parse_selector(selector)}
    chosen = [
        group
        for group in facts.groups
        if group.label
        and selects(wanted, group.example.labels if group.example else {group.label: group.name})
    ]
    if chosen and all(group.pool for group in chosen):
        return Scaled(selector, [])
    if not chosen:
        # Nodes that are named one by one cannot become more.
        entries = [] if selector.startswith(HOSTNAME) else unknown.entries
        return Scaled(selector, entries, certain=False, named=named)
    entries = [each for group in chosen for each in group.scaled]
    unseen = not named and all(group.unseen for group in chosen)
    return Scaled(selector, entries, named=named, unseen=unseen)


def require_scale_down(facts: ClusterFacts, settings: Settings, scaled: Scaled) -> None:
    if scaled.room and not scaled.named and (why := why_group_nodes_stay(facts)):
        require_opt_in(settings, "expensive", why)


def is_large(node: Node) -> bool:
    return node.capacity.get("cpu", 0) > MOST_CPUS


def is_reserved(facts: ClusterFacts, node: Node) -> bool:
    """A Windows node's taint commonly says only that it runs Windows, which reserves nothing."""
    taints = reserving(untolerated({}, node.taints), facts.startup_taints)
    return any(taint.get("value") != node.os for taint in taints)


def ordinary_group(
    facts: ClusterFacts, settings: Settings, os: str = "linux", count: int = 1
) -> Scaled:
    """Use `cleanup.selector`, or else a group for ordinary pods that may grow by `count`."""
    if os == "linux" and (named := settings.cleanup.selector):
        return scaled_behind(facts, settings, named)

    def is_ordinary(group: Group) -> bool:
        node = group.example
        if not node or node.os != os or group.accelerators or not group.scaled:
            return False
        return not (facts.is_system_node(node) or is_reserved(facts, node))

    ordinary = sorted(filter(is_ordinary, facts.groups), key=lambda group: -group.room)
    small = [group for group in ordinary if group.example and not is_large(group.example)]
    affordable = ordinary if "expensive" in settings.allow else []
    found = [Scaled(group.selector(), group.scaled) for group in [*small, *affordable]]
    if os == "linux" and (unknown := unknown_groups(facts)).room:
        found.append(unknown)
    if with_room := [each for each in found if each.room >= count]:
        require_scale_down(facts, settings, with_room[0])
        return with_room[0]
    if found:
        raise Inconclusive(f"no group for ordinary pods may grow by {count} at the moment")
    if ordinary:
        raise NeedsSetting(f"{ordinary[0]} launches large nodes; opt in with -D allow=expensive")
    if facts.scaled:
        raise Absent(
            f"cluster-autoscaler has no group for ordinary {os.title()} pods, apart from any "
            "with a system role or a taint; name one in cleanup.selector"
        )
    if gone := facts.inventory.former_autoscaler():
        raise Absent(f"cluster-autoscaler is gone: {gone}; it runs once that is installed again")
    raise Absent(
        "the cluster shows no group under cluster-autoscaler; if it has one, set cleanup.selector"
    )
