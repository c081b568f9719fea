"""Which text of an object may be shown. Any other may hold a credential that no pattern knows.

That goes for our own objects too: many are copies of a team's, and admission adds to the rest.
"""

from typing import Any

from kubevet.cluster.echoes import CONFIDENTIAL, LEFT_OUT
from kubevet.cluster.objects import Json
from kubevet.scenario.scrubbing import without

_FIELDS = """accessModes apiGroup apiVersion architecture attacher bootID clusterIP clusterIPs
    concurrencyPolicy consolidateAfter consolidationPolicy containerID containerRuntimeVersion
    device deviceClassName dnsPolicy driver effect expireAfter fieldPath finalizers fsType group
    hostIP id image imageID imagePullPolicy ip kernelVersion key kind kubeletVersion managedBy
    maxSurge maxUnavailable medium minAvailable mountPath name names namespace namespaces nodes
    operatingSystem operator osImage persistentVolumeReclaimPolicy phase podCIDR podCIDRs podIP
    podManagementPolicy policyTypes pool port preemptionPolicy protocol providerID provisioner
    qosClass reason reasons reclaimPolicy request resource resourceVersion restartPolicy schedule
    scheme serviceAccount sizeLimit status targetPort terminationGracePeriod
    terminationMessagePolicy topologyKey type uid volumeBindingMode volumeHandle volumeID volumeMode
    whenDeleted whenScaled whenUnsatisfiable zone zoneID add drop"""
_SHOWN = frozenset(_FIELDS.split())
_ENDINGS = ("Name", "Time", "Timestamp", "At", "Revision")
"""Kubernetes' conventions keep these for references and times."""
_MAPS = frozenset(
    {"labels", "matchLabels", "nodeSelector", "selector", "requests", "limits", "capacity"}
    | {"allocatable", "allocatedResources", "overhead", "hard", "used"}
)
"""Their keys are free, and their values are labels or amounts."""
_BELOW = {
    "message": ("conditions", "status", "waiting", "attachError", "detachError"),
    "value": ("taints", "startupTaints", "tolerations"),
    "values": ("matchExpressions", "matchFields", "requirements"),
    "address": ("addresses",),
    "path": ("hostPath", "local"),
    "alias": ("amiSelectorTerms",),
}
"""These fields are shown only below one of those."""
_ANNOTATION_DOMAINS = (
    *("kubevet.dev", "karpenter.sh", "cluster-autoscaler.kubernetes.io"),
    *("volume.kubernetes.io", "pv.kubernetes.io", "deployment.kubernetes.io"),
)


def disclosed(raw: Json, *, with_output: bool = False) -> Any:
    """Return a copy with its structure, numbers and listed text. `with_output` adds what its
    containers wrote as they ended.
    """

    def shown(value: Any, parent: str, key: str) -> Any:
        if isinstance(value, list):
            return [shown(each, parent, key) for each in value]
        if isinstance(value, dict):
            return {name: shown(each, key, name) for name, each in value.items()}
        is_output = with_output and (parent, key) == ("terminated", "message")
        is_hidden = isinstance(value, str) and not (is_output or _is_listed(parent, key))
        return LEFT_OUT if is_hidden else value

    return shown(without(raw, {*CONFIDENTIAL, "httpHeaders"}), "", "")


def _is_listed(parent: str, key: str) -> bool:
    if parent == "annotations":
        return key.partition("/")[0] in _ANNOTATION_DOMAINS
    is_amount = parent == "resources" and (key in ("cpu", "memory", "pods", "nodes") or "/" in key)
    is_known = key in _SHOWN or key.endswith(_ENDINGS) or parent in _BELOW.get(key, ())
    return is_known or is_amount or parent in _MAPS
