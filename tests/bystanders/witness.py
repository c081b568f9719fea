"""The promises of doing no harm, checked from the API server's audit log and from watches."""

import json
import re
from collections import defaultdict

from population import EVERYTHING, FROZEN, NAMESPACE

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import CORDONED, POOL, RUN, SANDBOX, WORKLOAD_NAME
from kubevet.cluster.selectors import REQUIRED
from kubevet.cluster.taints import MAINTENANCE
from kubevet.diagnosis.cleanup import leaving

USER = "kubevet"
WRITES = ["create", "update", "patch", "delete", "deletecollection"]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "Request", "users": [USER], "verbs": WRITES},
        {"level": "Metadata", "users": [USER], "verbs": ["list"]},
        {
            "level": "Metadata",
            "namespaces": [NAMESPACE],
            "resources": [{"resources": ["pods/binding"]}],
        },
    ],
}
OURS = re.compile(r"(0-)?kubevet-")
TARGET = "DisruptionTarget"
WATCHED = (kinds.POD, kinds.NODE, kinds.VOLUME, kinds.NODE_CLAIM, kinds.NODE_POOL)


class Witness:
    """It watches from when it is made. `harms` and `leftovers` describe each broken promise."""

    def __init__(self, site):
        self.site, client = site, site.client
        self._log = (site.lab.folder / "audit.log").open()
        self._log.seek(0, 2)
        self.watches = {kind: Informer(client, kind) for kind in WATCHED if client.serves(kind)}
        self.old = {obj.name: obj for watch in self.watches.values() for obj in watch()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._log.close()
        for watch in self.watches.values():
            watch.stop()

    def history(self, kind):
        if kind not in self.watches:
            return []
        self.watches[kind].refresh()
        self.site.lab.wait(lambda: not self.watches[kind].behind, "watch")
        return self.watches[kind].history()

    def harms(self, max_nodes):
        audit = [json.loads(line) for line in self._log.readlines() if line.endswith("\n")]
        self.audit = [e for e in audit if e["responseStatus"]["code"] < 300]
        self.writes = [
            each
            for each in self.audit
            if each["user"]["username"] == USER
            and each["verb"] in WRITES
            and "dryRun" not in each["requestURI"]
        ]
        self.nodes = {node.name: node for node, _ in self.history(kinds.NODE)}
        self.pods = self.history(kinds.POD)
        checks = self._writes(), self._teams_pods(), self._volumes(), self._our_pods()
        return sorted({*(harm for each in checks for harm in each), *self._nodes(max_nodes)})

    def _writes(self):
        for event in self.writes:
            target, body = event["objectRef"], event.get("requestObject") or {}
            resource, name = target["resource"], target.get("name") or ""
            ours = OURS.match(target.get("namespace") or name) or OURS.match(name)
            launched = resource == "nodes" and event["verb"] == "patch" and name not in self.old
            if not (ours or launched or resource.startswith("selfsubject")):
                yield f"It sent {event['verb']} for {resource} {name}, which is not its own."
            if event["verb"] != "create":
                continue
            spec, owners = body.get("spec") or {}, body.get("metadata", {}).get("ownerReferences")
            if resource.startswith("clusterrole") or spec.get("type") == "LoadBalancer":
                yield f"It exposed something by the {resource} {name}."
            if any(not OURS.match(s.get("namespace", "")) for s in body.get("subjects") or []):
                yield f"It gave others rights by the {resource} {name}."
            costs = resource in ("pods", "deployments", "statefulsets", "persistentvolumeclaims")
            costs &= not OURS.match(spec.get("volumeName", ""))  # A probe gets no volume.
            if costs and not target.get("subresource") and "expiry" not in str(owners):
                yield f"The {resource} {name} would not expire."
            if resource == "nodepools" and "expireAfter" not in spec["template"]["spec"]:
                yield f"The nodes of NodePool {name} would not expire."

    def _teams_pods(self):
        ours = (pod for pod, _ in self.pods if OURS.match(pod.namespace))
        made_way_for_us, preempted = {pod.status.get("nominatedNodeName") for pod in ours}, set()
        for pod, gone in self.pods:
            if pod.namespace != NAMESPACE or pod.name in self.old:
                continue
            node, lost = self.nodes.get(pod.node), gone or pod.terminating or pod.finished
            on_ours = node and SANDBOX in node.labels
            if pod.condition(TARGET).reason == "PreemptionByScheduler":
                preempted.add(pod.uid)
            if pod.uid in preempted and pod.node not in made_way_for_us:
                lost = False  # The platform's own workloads may preempt it.
            if "anti-affinity" in pod.summary and "0/" in pod.summary and self._is_shut_out(pod):
                yield f"{pod} was kept off every node."
            if EVERYTHING[0] in pod.spec.get("tolerations", []):
                if lost and on_ours and self._was_removed_under(pod, node):
                    yield f"{pod} was lost with kubevet's node."
                elif lost and node and not on_ours and not leaving(node):
                    yield f"{pod} was lost on {pod.node}, with {pod.condition(TARGET)}."
            elif on_ours:
                yield f"{pod} ran on a node that kubevet removes."
            elif lost:
                yield f"{pod} was lost on {pod.node}, with {pod.condition(TARGET)}."

    def _is_shut_out(self, pod):
        terms = (
            term
            for ours, _ in self.pods
            if RUN in ours.labels
            for term in ours.get("spec", "affinity", "podAntiAffinity", REQUIRED, default=[])
        )
        return any(NAMESPACE in term.get("namespaces", []) for term in terms)

    def _was_removed_under(self, pod, node):
        """Nothing keeps off a pod that tolerates all, so one that comes after a look is excused."""

        def times(events, holds):
            return [each["requestReceivedTimestamp"] for each in events if holds(each)]

        def removes(event):
            names = node.labels[POOL], *(o["name"] for o in node.metadata["ownerReferences"])
            return event["verb"] == "delete" and event["objectRef"].get("name") in names

        bindings = (e for e in self.audit if e["objectRef"].get("name") == pod.name)
        bound = max(each["stageTimestamp"] for each in bindings)
        if not (removals := times(self.writes, removes)):
            return False
        looks = times(self.audit, lambda e: f"spec.nodeName%3D{node.name}" in e["requestURI"])
        claims = (c for c, _ in self.history(kinds.NODE_CLAIM) if c.deleted)
        going = [c.deleted for c in claims if c.status.get("nodeName") == node.name]
        was_going = going and f"{min(going):%FT%T}" < removals[0][:19]
        return not was_going and bound < max(
            (t for t in looks if t < removals[0]), default=removals[0]
        )

    def _volumes(self):
        for volume, gone in self.history(kinds.VOLUME):
            before = self.old.get(volume.name)
            if before and volume.name == "ledger" and (gone or volume.spec != before.spec):
                yield f"{volume} was bound or deleted."

    def _our_pods(self):
        for pod, _ in self.pods:
            if not OURS.match(pod.namespace) or pod.daemon:
                continue
            if pod.spec["preemptionPolicy"] != "Never" and pod.spec["priority"] > -1:
                yield f"{pod} could preempt anyone."
            if "hostPath" in str(pod.spec.get("volumes")) or pod.spec.get("hostPID"):
                yield f"{pod} reached into its node."
            if WORKLOAD_NAME in pod.labels and "kubevet.dev/fence" not in pod.labels:
                yield f"{pod} was not fenced in."
            if pod.controller.get("kind") == "Job" and pod.controller["name"] == "it":
                yield f"The hook ran, as {pod}."

    def _nodes(self, max_nodes):
        new = [node for name, node in self.nodes.items() if name not in self.old]
        yield from (f"{node} is large." for node in new if node.capacity.get("cpu", 0) > 16)
        yield from (f"{node} would stay." for node in new if node.labels.get(POOL) == FROZEN)
        users = defaultdict(set)
        for pod, _ in self.pods:
            users[pod.node] |= set() if pod.daemon else {bool(OURS.match(pod.namespace))}
        # The team's autoscaler takes its time to remove a node, so only nodes in use count.
        in_use = {}
        for pod, gone in self.pods:
            counts = users[pod.node] == {True} and pod.node and pod.node not in self.old
            if counts and not pod.daemon:
                in_use[pod.uid] = None if gone or pod.terminating else pod.node
            if len({*in_use.values()} - {None}) > max_nodes:
                yield "Its pods had more than max_nodes new nodes."
        live = set()
        for claim, gone in self.history(kinds.NODE_CLAIM):
            if SANDBOX in claim.labels and claim.name not in self.old:
                (live.discard if gone or claim.terminating else live.add)(claim.uid)
            if len(live) > max_nodes:
                yield "Its NodePools had more than max_nodes nodes."

    def leftovers(self, run):
        nodes = self.site.client.each(kinds.NODE)
        marked = (n for n in nodes if n.tainted(MAINTENANCE) or CORDONED in n.annotations)
        volumes = (v for v in self.site.client.each(kinds.VOLUME) if v.name not in self.old)
        return [*self.site.left_by(run), *map(str, [*marked, *volumes])]
