"""cluster-autoscaler's scale-up and status, as kubernetes/autoscaler 1.34.5 writes them."""

import time
from collections import Counter
from collections.abc import Sequence

import yaml

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SOURCE, STATUS
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.cluster.selectors import node_terms, untolerated, wants_node
from kubevet.lab.standins import cloud, fitting, topology
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.node_groups import JOIN_SECONDS, Group
from kubevet.lab.standins.scale_down import ScaleDown
from kubevet.lab.standins.world import Controller, World

BACKOFF_SECONDS = 300


@decision
def expected_node(group: Group, size: int) -> Bin:
    return group.template()


@decision
def nodes_to_add() -> int:
    return 1


def objection(
    pod: Pod, group: Group, size: int, daemon_sets: list[Obj], around: Sequence[Bin] = ()
) -> str | None:
    """The first reason not to scale the group up for the pod.

    A group that cannot grow is not tried, whether or not the pod would fit.
    """
    node = expected_node(group, size)
    if size >= group.max:
        return "max node group size reached"
    if group.backoff:
        return "in backoff after failed scale-up"
    if taints := untolerated(pod.spec, node.taints):
        taint = taints[0]
        return f"node(s) had untolerated taint {{{taint['key']}: {taint.get('value', '')}}}"
    if not node.suits(pod):
        return "node(s) didn't match Pod's node affinity/selector"
    short = (name for name, amount in pod.requests.items() if amount > node.room.get(name, 0))
    if lacking := next(short, None):
        return f"Insufficient {lacking}"
    # For a group with no node to copy, the autoscaler derives DaemonSet pods from their templates.
    daemons = [] if size else [pod_template(each) for each in daemon_sets]
    if any(node.suits(each) and fitting.repels(pod, each) for each in daemons):
        return "node(s) didn't match pod anti-affinity rules"
    if not topology.allows(pod, node, around, preferences=False):
        return "node(s) didn't match pod topology spread constraints"
    return None


def insists_on(pod: Pod, group: Group) -> bool:
    """Whether the pod selects the group by one of its own labels, so that no NodePool would do."""
    labels = group.template().labels
    without = {key: value for key, value in labels.items() if key not in group.machine.labels}
    in_a_pool = without | {POOL: "any"}
    wanted = (each for term in node_terms(pod.spec) for each in term.get("matchExpressions", []))
    names_a_pool = any((each["key"], each["operator"]) == (POOL, "In") for each in wanted)
    return wants_node(pod.spec, labels) and not (names_a_pool or wants_node(pod.spec, in_a_pool))


class Autoscaler(Controller):
    def __init__(self, world: World, groups: list[Group]) -> None:
        super().__init__(world)
        self._groups = groups
        self._scale_down = ScaleDown(world, groups)
        self._failed_at: dict[str, float] = {}
        self._published: list[Json] = []
        metadata = {"name": STATUS, "namespace": "kube-system"}
        self._status = world.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        self._publish()

    def reconcile(self) -> None:
        for group in self._groups:
            self._follow_launches(group)
            group.take_sample(self.world)
        self._publish()
        self._scale_up()
        self._publish()
        self._scale_down.reconcile()

    def _publish(self) -> None:
        state = [group.entry(self.world) for group in self._groups]
        if state != self._published:
            text = yaml.safe_dump({"autoscalerStatus": "Running", "nodeGroups": state})
            self.world.patch(self._status, {"data": {"status": text}}, locked=False)
            self._published = state

    def _follow_launches(self, group: Group) -> None:
        now = time.monotonic()
        if group.backoff and now > self._failed_at[group.id] + BACKOFF_SECONDS:
            group.backoff = {}
        for due in [each for each in group.upcoming if each <= now]:
            if group.sold_out:
                said = f"Failed adding 1 nodes to group {group.id} due to {group.sold_out}"
                self._back_off(group, "ScaleUpFailed", said, "OutOfResource", group.sold_out)
            elif not group.start_machine(self.world):
                if now < due + JOIN_SECONDS:
                    continue
                said = f"Nodes added to group {group.id} failed to register within 15m"
                why = f"Scale-up timed out for node group {group.id} after 15m"
                self._back_off(group, "ScaleUpTimedOut", said, "timeout", why)
            group.upcoming.remove(due)

    def _back_off(self, group: Group, reason: str, said: str, code: str, why: str) -> None:
        group.backoff = {"errorCode": code, "errorMessage": why}
        self._failed_at[group.id] = time.monotonic()
        self.world.say(SOURCE, self._status, reason, said, True)

    def _scale_up(self) -> None:
        world, placed = self.world, topology.pods_by_node(self.world)
        needy = fitting.in_need(world, placed)
        if world.all(kinds.NODE_POOL):  # the two autoscalers would race for any other pod
            needy = [pod for pod in needy if any(insists_on(pod, g) for g in self._groups)]
        if not needy:
            return
        bins = fitting.node_bins(world, placed)
        bins += [group.template() for group in self._groups for _ in group.upcoming]
        for pod in (each for each in needy if not fitting.place(each, bins)):
            daemon_sets = world.all(kinds.DAEMON_SET)
            objections = [objection(pod, g, g.size(world), daemon_sets, bins) for g in self._groups]
            if None not in objections:
                why = ", ".join(f"{count} {words}" for words, count in Counter(objections).items())
                world.say(SOURCE, pod, "NotTriggerScaleUp", f"pod didn't trigger scale-up: {why}")
                continue
            group = self._groups[objections.index(None)]
            if error := cloud.refusal(group.machine.type):
                said = f"Scale-up failed for group {group.id}: {error}"
                why = f"failed to increase node group size: {error}"
                self._back_off(group, "FailedToScaleUpGroup", said, "cloudProviderError", why)
                return
            size, count = group.size(world), nodes_to_add()
            group.request(world, count)
            bins += [group.template() for _ in range(count)]
            fitting.place(pod, bins)
            growth = f"{group.id} {size}->{size + count} (max: {group.max})"
            world.say(SOURCE, pod, "TriggeredScaleUp", f"pod triggered scale-up: [{{{growth}}}]")
