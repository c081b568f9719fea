"""NodePools and nodes that would keep a rollout from starting, or from ending."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import TO_BE_DELETED
from kubevet.cluster.client import Client
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.cluster.objects import Node, Obj
from kubevet.diagnosis.abnormal import abnormal
from kubevet.diagnosis.nodes import kubelet_version, version_numbers
from kubevet.discovery.facts import ClusterFacts, group_of, group_words
from kubevet.discovery.freezes import WEEK
from kubevet.discovery.groups import UNGROUPED, zero_budgets
from kubevet.discovery.inventory import TEAMS_NODES, UNFINISHED
from kubevet.discovery.platform import PoolRollout
from kubevet.errors import BeyondKubevet
from kubevet.settings import Settings, format_duration
from kubevet.upgrades.blockers import Blocker
from kubevet.upgrades.endings import seconds_of

SKEW = 3
"""The minor versions by which a kubelet may trail its API server, since Kubernetes 1.28."""
WITH_A_KUBELET = f"{TEAMS_NODES},type!=virtual-kubelet"
"""A virtual kubelet reports a version of its own, which no upgrade changes."""


def never_drifting(pool: Obj) -> Blocker:
    budgets = zero_budgets(pool, "Drifted")
    if all("schedule" in each for each in budgets):
        when = "; ".join(f"{each['schedule']} for {each['duration']}" for each in budgets)
        return Blocker(pool, f"allows 0 drifted nodes around the clock ({when})", "Leave a gap")
    cure = "Add a schedule to that budget, or give it reasons other than Drifted"
    return Blocker(pool, "has a budget of 0 nodes that covers drift", cure)


def stuck(client: Client, facts: ClusterFacts, settings: Settings) -> Iterator[Blocker]:
    """A node that has a NodeClaim is reported once, under the NodeClaim's name."""
    now, limits = client.now(), settings.upgrade
    scheduled = {
        pool.name
        for pool in facts.pools
        if any("schedule" in each for each in zero_budgets(pool, "Drifted"))
    }
    claimed = set()
    for each in client.each(kinds.NODE_CLAIM, labels=TEAMS_NODES):
        grace, drifted = seconds_of(each, "terminationGracePeriod"), each.condition("Drifted")
        if each.deleted:
            claimed.add(each.status.get("nodeName"))
            allowed = limits.terminating_for + (grace if grace < float("inf") else 0)
            yield from _leaving_too_long(client, each, now - each.deleted, allowed)
        elif drifted.true and drifted.since:
            patience = WEEK if each.labels.get(POOL) in scheduled else timedelta()
            if (age := now - drifted.since) > timedelta(seconds=limits.drifted_for) + patience:
                yield Blocker(
                    each,
                    f"{_node_of(each)}has been drifted for {in_words(age)} ({drifted.reason})",
                    "Its DisruptionBlocked events name the budget or the "
                    f"{DO_NOT_DISRUPT} mark to lift",
                )
    for node in client.each(kinds.NODE, labels=TEAMS_NODES):
        if node.name not in claimed and not node.parked and (since := _told_to_go(node)):
            yield from _leaving_too_long(client, node, now - since, limits.terminating_for)


def stuck_pools(
    rollouts: Iterable[PoolRollout], now: datetime, settings: Settings
) -> Iterator[Blocker]:
    """A pool that has halted is reported at once, since waiting would not update its nodes."""
    for each in (rollout for rollout in rollouts if rollout.outdated):
        outdated, age = f"{each.outdated} node(s) out of date", now - (each.since or now)
        if each.halt:
            yield Blocker(each.pool, f"{each.halt}, with {outdated}", each.cure)
        elif age.total_seconds() > settings.upgrade.drifted_for:
            trouble = f"has {outdated} after {in_words(age)}"
            yield Blocker(each.pool, trouble, "Read its conditions, and look for a blocked drain")


def _told_to_go(node: Node) -> datetime | None:
    times = (each.get("value", "") for each in node.taints if each["key"] == TO_BE_DELETED)
    chosen = (datetime.fromtimestamp(int(t), UTC) for t in times if t.isdecimal() and len(t) < 11)
    return node.deleted or next(chosen, None)


def _leaving_too_long(
    client: Client, node: Node, age: timedelta, allowed: float
) -> Iterator[Blocker]:
    if age.total_seconds() <= allowed:
        return
    name = node.status.get("nodeName") if node.kind is kinds.NODE_CLAIM else node.name
    pods = client.each(kinds.POD, fields=f"spec.nodeName={name},{UNFINISHED}") if name else ()
    staying = [f"{pod} is still there" for pod in pods if not pod.daemon]
    attachments = (each for each in client.each(kinds.ATTACHMENT) if each.spec["nodeName"] == name)
    attached = [f"{each} of volume {_volume_of(each)} is still there" for each in attachments]
    cure = "Read the log of whatever owns its finalizers"
    if staying:
        cure = "Move those pods, or lift what protects them"
    elif attached:
        cure = "Have the storage driver detach that volume, or delete the attachment if it is gone"
    held = f", held by {', '.join(node.finalizers)}" if node.finalizers else ""
    evidence = "".join(f"; {each}" for each in [*(staying or attached)[:3], *abnormal(node, ())])
    yield Blocker(
        node, f"{_node_of(node)}has been terminating for {in_words(age)}{held}{evidence}", cure
    )


def _volume_of(attachment: Obj) -> str:
    return str(attachment.get("spec", "source", "persistentVolumeName", default="(inline)"))


def _node_of(node: Node) -> str:
    return f"(node {name}) " if (name := node.status.get("nodeName")) else ""


def in_words(age: timedelta) -> str:
    return f"{age.days} days" if age.days > 1 else format_duration(age.total_seconds())


def minor_of(version: str) -> int | None:
    """Return None if the text is no Kubernetes version."""
    numbers = version_numbers(version)
    return numbers[1] if numbers[:1] == (1,) and numbers[1:] else None


def next_minor_of(client: Client) -> int:
    if not (minor := minor_of(client.version)):
        raise BeyondKubevet(f"the API server's version, {client.version}, names no release")
    return minor + 1


def behind(facts: ClusterFacts, node: Node, next_minor: int) -> Blocker | None:
    version, oldest = kubelet_version(node), next_minor - SKEW
    if (minor_of(version) or oldest) >= oldest:
        return None
    _, group = group_of(node, facts.platforms)
    return Blocker(
        node,
        f"runs {version}, and 1.{next_minor} supports none before 1.{oldest}",
        f"Upgrade {'it' if group == UNGROUPED else f'its group {group}'} before the control plane",
        (group_words(node, facts.platforms),),
    )
