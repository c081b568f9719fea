"""The workloads that a change would leave with nowhere to go."""

from collections.abc import Iterator
from decimal import Decimal

from kubevet.audits.comeback import CURE, Comeback
from kubevet.audits.homes import Answer, Fit, home_name
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Obj, Pod
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.quantities import Amounts, amounts, total
from kubevet.discovery.facts import group_of
from kubevet.discovery.inventory import NOT_OURS
from kubevet.discovery.placement import may_be_autoscaled
from kubevet.preview.forecast import Forecast
from kubevet.preview.load import ONE_POD
from kubevet.upgrades.blockers import Blocker


class Room:
    """What is left for displaced pods, where that has a bound. Each group is one large node."""

    def __init__(self, forecast: Forecast) -> None:
        facts = forecast.after
        growing = {
            (g.label, g.name) for g in facts.groups if not g.pool and may_be_autoscaled(facts, g)
        }
        limits = {p.name: amounts(p.spec.get("limits")) for p in facts.pools}
        static = {pool.name for pool in facts.pools if "replicas" in pool.spec}
        self._left: dict[str, Amounts] = {
            f"NodePool {name}": most for name, most in limits.items() if name not in static
        }
        for node in facts.inventory.team_nodes():
            label, name = group_of(node, facts.platforms)
            home = home_name(facts, node)
            if label == POOL and name not in static:
                self._use(home, node.capacity)
            elif (label, name) not in growing:
                used = forecast.load.requests[node.name]
                free = {key: n - used.get(key, 0) for key, n in node.allocatable.items()}
                self._left[home] = total([self._left.get(home, {}), free])

    def take(self, home: str, pod: Pod) -> Answer:
        wanted, left = pod.requests | ONE_POD, self._left.get(home, {})
        if short := [name for name in left if wanted.get(name, 0) > max(left[name], Decimal(0))]:
            return Answer(Fit.NO, f"would run out of {short[0]}, and cannot grow")
        self._use(home, wanted)
        return Answer(Fit.YES)

    def _use(self, home: str, used: Amounts) -> None:
        left = self._left.get(home, {})
        for name in left:
            left[name] -= used.get(name, Decimal(0))


def homeless(client: Client, forecast: Forecast) -> tuple[list[Blocker], dict[str, str]]:
    """Return the stranded workloads, and why the answer is unknown for others.

    A workload that has no place even today counts only if the change replaces one of its nodes.
    """
    if not forecast.touched:
        return [], {}
    after = Comeback(client, forecast.after, Room(forecast).take)
    idle = [(w, pod, why) for w, pod in _without_pods(client) if (why := after.why_no_place(pod))]
    if not (after.stranded or after.unknown or idle):
        return [], {}
    before = Comeback(client, forecast.before)
    moved = {
        w for w, nodes in after.nodes_of.items() if forecast.replaced_nodes.intersection(nodes)
    }
    stranded_already = before.stranded.keys() - moved
    stranded = [each for name, each in after.stranded.items() if name not in stranded_already]
    doubted_already = stranded_already | (before.unknown.keys() - moved)
    unknown = {name: why for name, why in after.unknown.items() if name not in doubted_already}
    for workload, pod, why in idle:
        if before.why_no_place(pod):
            continue
        if workload.kind is kinds.CRON_JOB and not workload.spec.get("suspend"):
            stranded.append(Blocker(workload, f"could not start its next pod: {why}", CURE))
        else:
            unknown[str(workload)] = f"it wants no pod now, and would get no node for one: {why}"
    return stranded, unknown


def _without_pods(client: Client) -> Iterator[tuple[Obj, Pod]]:
    """Yield the CronJobs and the workloads that are scaled to zero, each with its next pod."""
    for kind in (kinds.CRON_JOB, kinds.DEPLOYMENT, kinds.STATEFUL_SET):
        for each in client.each(kind, labels=NOT_OURS):
            if not each.spec.get("replicas"):
                metadata = {"name": each.name, "namespace": each.namespace}
                for template in pod_parts(each.raw):
                    yield each, kinds.POD({"metadata": metadata, "spec": template["spec"]})
