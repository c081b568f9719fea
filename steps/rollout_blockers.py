"""Read-only steps that find what would block a real rollout, across the cluster."""

from behave import then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import DO_NOT_DISRUPT
from kubevet.diagnosis.nodes import kubelet_version
from kubevet.discovery.freezes import next_opening
from kubevet.discovery.groups import zero_budgets
from kubevet.discovery.inventory import TEAMS_NODES
from kubevet.discovery.platform import PoolRollout
from kubevet.errors import Absent, NotNow
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.scenario import Sandbox, sandbox
from kubevet.upgrades import frozen, stalls
from kubevet.upgrades.blockers import Blocker, note_some, require_none
from kubevet.upgrades.budgets import Census


class PoolBlockers(list[Blocker]):
    pass


@when("every pod and disruption budget in the cluster is read")
@needs(gives=(Prop.CENSUS,))
def take_census(context: Context) -> None:
    box = sandbox(context)
    census = box.remember(Census(box.client, box.settings.upgrade.drifted_for))
    box.note(f"Read {census.pods} pod(s) and {len(census.budgets)} disruption budget(s).")


@then("no budget forbids every eviction")
@needs(after=(Prop.CENSUS,))
def budgets_allow(context: Context) -> None:
    """A PodDisruptionBudget fails if it would allow no eviction even with all its pods healthy.

    Notes list the pods that need care in a rollout.
    """
    box = sandbox(context)
    census = box.recall(Census)
    note_some(box, "No controller would bring these pods back after a drain", census.unowned)
    note_some(box, "These budgets allow no eviction until their pods are healthy", census.spent())
    note_some(box, "A drain waits for the pods of these budgets to finish", census.awaited())
    note_some(
        box,
        "budgets that allow no eviction on purpose, and whose operators are meant to make way "
        "once a drain begins",
        census.left_to_operators(),
        NoteKind.NOT_JUDGED,
    )
    found = list(census.never_allowing())
    require_none(box, found, "budgets that can never allow an eviction", "eviction-possible")


@then("no pod is under more than one budget")
@needs(after=(Prop.CENSUS,))
def one_budget_each(context: Context) -> None:
    box = sandbox(context)
    found = list(box.recall(Census).overlapping())
    require_none(box, found, "budgets that share a pod with another", "one-budget")


@then("no pod that keeps running is marked to keep its machine for ever")
@needs("node-pools", after=(Prop.CENSUS,))
def no_endless_marks(context: Context) -> None:
    """A pod that runs to completion counts once it is older than `upgrade.drifted_for`."""
    box = sandbox(context)
    marked, long_ago = box.recall(Census).marked, box.recall(Census).long_ago
    found = list(frozen.never_ending(marked, long_ago))
    endless = {each.subject for each in found}
    others = [pod.qualified for pod in marked if pod not in endless]
    note_some(box, "A rollout waits for these pods to finish, as they are marked", others)
    require_none(box, found, "pods that keep their node for ever", "drain-can-end")


@when("the budgets of every pool are read")
@needs("node-pools", gives=(Prop.BUDGETS,))
def read_pool_budgets(context: Context) -> None:
    """It reads the team's NodePools, with their budgets' schedules for the coming year."""
    box = sandbox(context)
    found, now = box.remember(PoolBlockers()), box.client.now().replace(microsecond=0)
    marked = frozen.marked_singly(box.facts.inventory.team_nodes(), box.facts.pools)
    what = f"nodes that stay while they are marked {DO_NOT_DISRUPT}"
    note_some(box, what, marked, NoteKind.NOT_JUDGED)
    for pool in box.facts.pools:
        found += frozen.blockers_in(pool)
        try:
            opening = next_opening(zero_budgets(pool, "Drifted"), now)
        except ValueError as error:
            box.note(f"{pool}, whose schedule could not be read ({error}).", NoteKind.NOT_JUDGED)
            continue
        if not opening:
            found.append(stalls.never_drifting(pool))
        elif opening > now:
            box.note(f"{pool} allows no drift until {opening:%Y-%m-%d %H:%M} UTC.")


@then("each pool allows its machines to be replaced at some time")
@needs(after=(Prop.BUDGETS,))
def pools_allow(context: Context) -> None:
    box = sandbox(context)
    require_none(box, box.recall(PoolBlockers), "pools that never allow drift", "drift-allowed")


@when("every machine in the cluster is looked at")
@needs(gives=(Prop.ALL_NODES,))
def look_at_nodes(context: Context) -> None:
    box = sandbox(context)
    if not any(
        box.client.first(kind, labels=TEAMS_NODES) for kind in (kinds.NODE, kinds.NODE_CLAIM)
    ):
        raise NotNow("the cluster has no node at the moment; it runs while there is one")


@then("none has been out of date, or on its way out, for too long")
@needs(after=(Prop.ALL_NODES,))
def none_stuck(context: Context) -> None:
    """The limits are `upgrade.drifted_for` and `upgrade.terminating_for`."""
    box = sandbox(context)
    found = list(stalls.stuck(box.client, box.facts, box.settings))
    rollouts = _rollouts(box)
    found += stalls.stuck_pools(rollouts, box.client.now(), box.settings)
    for each in rollouts:
        if each.halt and not each.outdated:
            box.note(f"{each.pool} {each.halt}, so the next rollout would pass it by. {each.cure}.")
    require_none(box, found, "nodes or pools that are stuck", "machines-moving")


def _rollouts(box: Sandbox) -> list[PoolRollout]:
    found: list[PoolRollout] = []
    for platform in box.facts.platforms:
        try:
            found += platform.rollouts(box.facts.inventory)
        except ApiError as error:
            if error.status != 403:
                raise
            box.note(f"the pools of {platform.name} ({error}).", NoteKind.NOT_JUDGED)
    return found


@then("none is too old for the next minor version of Kubernetes")
@needs(after=(Prop.ALL_NODES,))
def none_too_old(context: Context) -> None:
    """A kubelet may be three minor versions behind its API server."""
    box = sandbox(context)
    next_minor = stalls.next_minor_of(box.client)
    found, unknown, judged = [], [], 0
    for node in box.client.each(kinds.NODE, labels=stalls.WITH_A_KUBELET):
        if stalls.minor_of(kubelet_version(node)):
            judged += 1
            if blocker := stalls.behind(box.facts, node, next_minor):
                found.append(blocker)
        else:
            unknown.append(node.name)
    if not judged:
        raise Absent("no node reports a kubelet's version; it runs while there is one")
    note_some(box, "nodes that report no kubelet's version", unknown, NoteKind.NOT_JUDGED)
    require_none(box, found, f"kubelets that are too old for 1.{next_minor}", "skew-supported")
