"""Required anti-affinity terms. Each also keeps the pods that it selects off our pod's node."""

from collections import defaultdict

from kubevet.cluster.names import HOSTNAME, RUN, SANDBOX
from kubevet.cluster.objects import Json
from kubevet.scenario.sandbox import Sandbox

_OF_WORKLOADS = (
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
    "batch.kubernetes.io/job-name",
)
"""Controllers put these labels on their pods. No DaemonSet's pod or static pod has one."""
_OF_DAEMON_SETS = "pod-template-generation"


def teams_workloads() -> list[Json]:
    """Select the pods of other teams' Deployments, StatefulSets and Jobs."""
    return [_term(_has(key), {"key": RUN, "operator": "DoesNotExist"}) for key in _OF_WORKLOADS]


def teams_pods() -> list[Json]:
    """Select each pod of another team's that no DaemonSet has made, an operator's too."""
    absent = ({"key": key, "operator": "DoesNotExist"} for key in (RUN, _OF_DAEMON_SETS))
    return [_term(*absent)]


def all_others(box: Sandbox, *, but_own: bool = False) -> list[Json]:
    """Select every pod, apart from those that come with a node."""
    # Static pods have a tier. A DaemonSet's have a generation, but not those that
    # cluster-autoscaler imagines on an empty group's node: they have only their template's labels.
    exempt = defaultdict(set, tier={"node", "control-plane"})
    for each in box.facts.daemon_sets:
        labels = each.get("spec", "selector", "matchLabels")
        labels = labels or each.get("spec", "template", "metadata", "labels", default={})
        if labels:
            key, value = min(labels.items())
            exempt[key].add(value)
    no_daemon: list[Json] = [
        {"key": _OF_DAEMON_SETS, "operator": "DoesNotExist"},
        *({"key": key, "operator": "NotIn", "values": sorted(v)} for key, v in exempt.items()),
    ]
    not_own = [{"key": SANDBOX, "operator": "NotIn", "values": [box.name]}] if but_own else []
    # A workload may share such a label with a DaemonSet.
    selectors = [no_daemon, *([_has(key)] for key in _OF_WORKLOADS)]
    return [_term(*each, *not_own) for each in selectors]


def pods_named(app: str) -> list[Json]:
    return [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}]


def _has(key: str) -> Json:
    return {"key": key, "operator": "Exists"}


def _term(*expressions: Json) -> Json:
    selector = {"matchExpressions": list(expressions)}
    return {"topologyKey": HOSTNAME, "namespaceSelector": {}, "labelSelector": selector}
