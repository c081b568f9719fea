"""A DaemonSet's pod on a node that was launched for the run is charged to the team's quota."""

import re
from collections.abc import Iterator
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Event, Node, Obj, Pod
from kubevet.cluster.quantities import amounts, total
from kubevet.cluster.quotas import covers, left_in, plain, quotas_in, usage_of
from kubevet.cluster.selectors import reaches
from kubevet.errors import GaveWay
from kubevet.scenario.session import Session

_EXCEEDED = re.compile(r"exceeded quota: ([\w.-]+), requested: (\S+), used:")


class SharedQuotas:
    def __init__(self, session: Session) -> None:
        self._session, self._client = session, session.client

    @cached_property
    def _namespaces(self) -> list[str]:
        homes = {str(each.namespace) for each in self._session.facts.daemon_sets}
        return [name for name in sorted(homes) if quotas_in(self._client, name)]

    def require_room(self, hosts: set[str], launched: list[Node]) -> None:
        """Give way to a controller whose pod would be admitted if the run's nodes were gone.

        The scenario's pods have been on `hosts`. Of those, the team's autoscaler has `launched`
        some for it.
        """
        if not (refusals := list(self._refusals()) if hosts else []):
            return
        own = self._client.each(kinds.NODE, labels=f"{RUN}={self._session.id}")
        nodes = {node.name: node for node in (*launched, *own)}
        for event, quota, asked in refusals:
            pods = self._client.each(kinds.POD, quota.namespace)
            live = [pod for pod in pods if not pod.finished]
            held = [pod for pod in live if pod.daemon and pod.node in nodes and covers(quota, pod)]
            freed, left = total(map(usage_of, held)), left_in(quota)
            lacking = {name: more - left.get(name, more) for name, more in amounts(asked).items()}
            lacking = {plain(name): more for name, more in lacking.items() if more > 0}
            ours = [pod for pod in held if pod.node in hosts and lacking.keys() & usage_of(pod)]
            if (
                ours
                and all(more <= freed.get(name, 0) for name, more in lacking.items())
                and event.last_seen >= min(pod.created for pod in held)
                and self._is_for_the_team(event, live, set(nodes))
            ):
                who = f"{event.subject['kind']} {quota.namespace}/{event.subject['name']}"
                raise GaveWay(
                    f"to {who}, for whose pod {quota} had no room beside the DaemonSets' pods on "
                    f"node {ours[0].node}; raise that quota, or run it when there is room"
                )

    def _refusals(self) -> Iterator[tuple[Event, Obj, dict[str, str]]]:
        for namespace in self._namespaces:
            events = self._client.each(kinds.EVENT, namespace, fields="reason=FailedCreate")
            refused = [(e, found) for e in events if (found := _EXCEEDED.search(e.message))]
            quotas = {q.name: q for q in quotas_in(self._client, namespace)} if refused else {}
            for event, found in refused:
                if quota := quotas.get(found[1]):
                    yield event, quota, dict(re.findall(r"([^=,]+)=([^,]+)", found[2]))

    def _is_for_the_team(self, event: Event, live: list[Pod], ours: set[str]) -> bool:
        """A DaemonSet that cannot reach the run's own nodes shows a fault, which is reported."""
        if event.subject["kind"] != kinds.DAEMON_SET.name:
            return True
        found = self._client.find(kinds.DAEMON_SET, event.subject["name"], event.namespace)
        if not found:
            return False
        served = {pod.node for pod in live if pod.controller.get("uid") == found.uid}
        spec = found.get("spec", "template", "spec")
        bare = (n for n in self._client.each(kinds.NODE) if n.name not in served | ours)
        return any(reaches(spec, node.labels, node.taints, node.name) for node in bare)
