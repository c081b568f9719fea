"""The one way to disturb a node: to change, drain, fill or remove it, or its NodePool."""

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj, Pod, dig
from kubevet.errors import Inconclusive, KubevetError
from kubevet.scenario.crowding import is_foreign, is_of_run, live_pods_on
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.waits import Waiter

GUARDED = (kinds.NODE, kinds.NODE_CLAIM, kinds.NODE_POOL)


class Door:
    def __init__(self, box: Waiter, run: str) -> None:
        self._box, self._run = box, run
        self.sources: list[NodeSet] = []
        """The plan has provided these. Only their nodes may be disturbed."""
        self._disturbed: set[str] = set()

    def enter(self, node: Node) -> None:
        """Close a node that the plan gave, then back off if another team's pod is on it.

        A pod may tolerate whatever closes a node, so the scenario's waits keep watching it.
        """
        source = next((each for each in self.sources if each.gave(node)), None)
        if not source:
            raise KubevetError(
                f"{node} is not this scenario's, so it is left alone. "
                "Before any pod starts, write: Given machines that may be disturbed"
            )
        source.close(node)
        if not source.is_opted_in:
            self._require_vacant(node)

    def judge_change(self, obj: Obj, change: Json) -> Json:
        """Return the change, unless it adds a taint that would delete another team's pod.

        A NoExecute taint deletes finished pods too, and their logs with them.
        """
        if obj.kind is not kinds.NODE or obj.name not in self._disturbed:
            return change
        old = obj.spec.get("taints") or []
        added = [each for each in dig(change, "spec", "taints", default=[]) if each not in old]
        if any(each["effect"] == "NoExecute" for each in added):
            for pod in self._box.client.each(kinds.POD, fields=f"spec.nodeName={obj.name}"):
                if pod.finished and not (pod.daemon or is_of_run(pod, self._run)):
                    why = f"a taint on node {obj.name} would delete the finished {pod}"
                    raise Inconclusive(f"{why}; run it again once that node has gone")
        return change

    def enter_through(self, own: Obj) -> None:
        """Look at the nodes behind a Node, NodeClaim or NodePool that the scenario made."""
        client = self._box.client
        if own.kind is kinds.NODE_POOL:
            nodes = list(client.each(kinds.NODE, labels=f"{POOL}={own.name}"))
        else:
            name = own.name if own.kind is kinds.NODE else own.status.get("nodeName")
            nodes = list(client.each(kinds.NODE, fields=f"metadata.name={name}")) if name else []
        for node in nodes:
            self._require_vacant(node)

    def leave(self, node: Node) -> None:
        """Other pods are welcome on the node again."""
        self._disturbed.discard(node.name)

    def keep_watch(self) -> None:
        for name in self._disturbed:
            fields = f"spec.nodeName={name}"
            self._back_off_from(self._box.informer(kinds.POD, fields=fields, private=True)())

    def _require_vacant(self, node: Node) -> None:
        self._back_off_from(live_pods_on(self._box.client, node))
        self._disturbed.add(node.name)

    def _back_off_from(self, pods: list[Pod]) -> None:
        for pod in pods:
            if is_foreign(pod, self._run):
                raise Inconclusive(
                    f"{pod} is on node {pod.node}, which the scenario would disturb; run it again"
                )
